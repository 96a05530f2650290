"""One training run, from a corpus to a bundle and its report."""

import copy
import logging
import tempfile
from pathlib import Path

from swincap.bundles.writing import check_target
from swincap.encoders.torch_encoder import TorchEncoder
from swincap.pipeline import Pipeline
from training.data.corpus import Corpus
from training.evaluation.captioning import Evaluator
from training.evaluation.scoring import Scores, summary
from training.fitting.batches import Batches
from training.fitting.checkpoints import Epoch
from training.fitting.loop import Loop, best_epoch
from training.fitting.network import Network
from training.recipe import Recipe
from training.runs.context import RunContext
from training.runs.initialisation import initialise
from training.runs.outcome import Outcome, read_outcome, run_folder
from training.runs.plan import Plan, plan_run
from training.runs.publishing import publish, with_own_encoder
from training.runs.report import write_report

_log = logging.getLogger(__name__)


def train(corpus: Corpus, recipe: Recipe, out: Path, context: RunContext) -> Outcome:
    """Resumes a run with the same data and settings, or returns its outcome if it finished."""
    processes, plan = context.processes, plan_run(corpus, recipe, context)
    if finished := processes.gather(read_outcome(out, plan.identity))[0]:
        _log.info("%s is already trained, with this data and these settings.", out)
        return finished
    check_target(out, overwrite=context.overwrite)
    run_folder(out).mkdir(parents=True, exist_ok=True)
    checkpoint = run_folder(out) / f"checkpoint-{plan.identity}.safetensors"
    network, history = _fit(plan, checkpoint, context)
    outcome = None
    if processes.leads:
        outcome = _finish(plan, network, history, out, context)
        checkpoint.unlink()
    return next(filter(None, processes.gather(outcome)))


def _fit(plan: Plan, checkpoint: Path, context: RunContext) -> tuple[Network, list[Epoch]]:
    recipe, processes, dev = plan.recipe, context.processes, plan.corpus.part("dev")
    frozen = None if recipe.fine_tune else context.open_encoder(plan.encoder)
    network, inputs = initialise(plan, frozen, context)

    def score_dev() -> Scores | None:
        if not dev:
            return None
        encoder = frozen or TorchEncoder(copy.deepcopy(network.encoder), processes.device, "")
        bundle = plan.bundle(checkpoint.parent, network.decoder)
        return Evaluator(bundle, encoder, context.cache if frozen else None, processes).score(dev)

    batches = Batches(plan.samples, inputs, recipe, processes)
    return network, Loop(network, batches, recipe, processes, checkpoint).run(score_dev)


def _finish(
    plan: Plan, network: Network, history: list[Epoch], out: Path, context: RunContext
) -> Outcome:
    recipe, folder, bundle = plan.recipe, run_folder(out), plan.bundle(out, network.decoder)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        if recipe.fine_tune:
            bundle = with_own_encoder(bundle, network.encoder, Path(scratch))
        bases = [plan.base] if plan.base else []
        bundle, test_captions = publish(bundle, plan.corpus, recipe, context, bases)
    outcome = Outcome(
        identity=plan.identity,
        digest=bundle.digest,
        history=history,
        kept_epoch=best_epoch(history, recipe).epoch,
        scores=bundle.manifest.scores,
        test_captions=test_captions,
    )
    write_report(
        folder, Pipeline(bundle, context.open_encoder(bundle.encoder)), plan.corpus, recipe, outcome
    )
    for split, values in outcome.scores.items():
        _log.info("%s: %s", split[0].upper() + split[1:], summary(values))
    _log.info("Wrote %s from epoch %d, and %s.", out, outcome.kept_epoch, folder / "report.html")
    return outcome
