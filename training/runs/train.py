"""One training run, from a corpus to a bundle and its report."""

import copy
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from swincap.bundles.writing import check_target
from swincap.encoders.encoder import TorchEncoder
from swincap.models.attention.model import AttentionModel
from training.data.corpus import Corpus
from training.evaluation.adaptation import adapted
from training.evaluation.captioning import Evaluator
from training.evaluation.scoring import Scores, summary
from training.evaluation.verdict import Trial, held_out_trial, verdict
from training.fitting.batches import Batches
from training.fitting.checkpoints import Epoch
from training.fitting.loop import Loop, best_epoch
from training.fitting.network import Network
from training.recipe import Recipe
from training.runs.context import RunContext
from training.runs.cross_validation import cross_validate
from training.runs.initialisation import initialise
from training.runs.outcome import Outcome, read_outcome, run_folder, runs_begun
from training.runs.plan import EARLIER_WAYS, LATER_DEFAULTS, Plan, plan_run
from training.runs.publishing import publish, with_own_encoder
from training.runs.report import write_report

_log = logging.getLogger(__name__)


def train(corpus: Corpus, recipe: Recipe, out: Path, context: RunContext) -> Outcome:
    """Resumes a run with the same data and settings, or returns its outcome if it finished."""
    processes = context.processes
    plan = _plan_to_resume(corpus, recipe, out, context)
    if finished := processes.gather(read_outcome(out, plan.identity))[0]:
        _log.info("%s is already trained, with this data and these settings.", out)
        _log_verdict(finished)
        return finished
    check_target(out, overwrite=context.overwrite)
    run_folder(out).mkdir(parents=True, exist_ok=True)
    checkpoint = run_folder(out) / f"checkpoint-{plan.identity}.safetensors"
    network, history = fit_network(plan, checkpoint, context)
    outcome = None
    if processes.leads:
        outcome = _finish(plan, network, history, out, context)
        for file in (checkpoint, *checkpoint.parent.glob(".*.safetensors")):  # a kill leaves those
            file.unlink()
    return next(filter(None, processes.gather(outcome)))


def _plan_to_resume(corpus: Corpus, recipe: Recipe, out: Path, context: RunContext) -> Plan:
    """A run that an earlier release began goes on under its identity and its defaults."""
    plan, begun = plan_run(corpus, recipe, context), context.processes.gather(runs_begun(out))[0]
    if not begun or context.tagger:  # earlier identities do not say which tagger a run had
        return plan
    if same := _begun_as(plan, begun):
        return same
    _log.info("%s holds another run. Looking whether an earlier release began it as this one.", out)
    unchosen = {k: v for k, v in LATER_DEFAULTS.items() if k not in recipe.model_fields_set}
    for earlier in (EARLIER_WAYS, EARLIER_WAYS | unchosen):
        former = plan_run(corpus, recipe.model_copy(update=earlier), context)
        if (former := replace(former, is_former=True)).identity in begun:
            return former
    return plan


def _begun_as(plan: Plan, begun: set[str]) -> Plan | None:
    return next((e for e in (plan, replace(plan, is_former=True)) if e.identity in begun), None)


def fit_network(plan: Plan, checkpoint: Path, context: RunContext) -> tuple[Network, list[Epoch]]:
    recipe, processes, dev = plan.recipe, context.processes, plan.corpus.part("dev")
    frozen = None if recipe.fine_tune else context.open_encoder(plan.encoder)
    network, inputs = initialise(plan, frozen, context)

    def score_dev() -> Scores | None:
        if not dev:
            return None
        bundle = plan.bundle(checkpoint.parent, network.decoder)
        if frozen:
            return Evaluator(context.model_of(bundle), processes).score(dev)
        encoder = TorchEncoder(copy.deepcopy(network.encoder), processes.device, "")
        return Evaluator(AttentionModel(bundle, encoder), processes).score(dev)

    batches = Batches(plan.samples, inputs, recipe, processes, context.tags)
    return network, Loop(network, batches, recipe, processes, checkpoint).run(score_dev)


def _finish(
    plan: Plan, network: Network, history: list[Epoch], out: Path, context: RunContext
) -> Outcome:
    recipe, folder, bundle = plan.recipe, run_folder(out), plan.bundle(out, network.decoder)
    judged = cross_validate(plan, out, context) if plan.folds else None
    if judged:
        bundle = judged.applied_to(bundle)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        if recipe.fine_tune:
            bundle = with_own_encoder(bundle, network.encoder, Path(scratch))
        bases = [plan.base] if plan.base else []
        if plan.base and not recipe.fine_tune:
            bundle = adapted(bundle, plan.base, plan.corpus, recipe, context.inspector_of(bundle))
        bundle, test_captions = publish(bundle, plan.corpus, recipe, context, bases)
    evaluator = Evaluator(context.model_of(bundle))
    start = (plan.base.folder.name, Evaluator(context.model_of(plan.base))) if plan.base else None
    if judged:
        test_captions = {
            str(e.path): text for e, text in zip(judged.photos, judged.captions, strict=True)
        }
        trial = Trial("cross-validated", judged.photos, judged.captions, judged.advice)
    else:
        trial = held_out_trial(plan.corpus, evaluator)
    lines, confused = verdict(bundle, plan.corpus, trial, evaluator, start)
    outcome = Outcome(
        identity=plan.identity,
        digest=bundle.digest,
        history=history,
        kept_epoch=best_epoch(history, recipe).epoch,
        scores=bundle.manifest.scores,
        test_captions=test_captions,
        verdict=lines,
        confusions=confused,
    )
    write_report(folder, evaluator.model, plan.corpus, recipe, outcome)
    scores = {"cross-validated": outcome.scores["test"]} if judged else outcome.scores
    for split, values in scores.items():
        _log.info("%s: %s", split[0].upper() + split[1:], summary(values))
    _log.info("Wrote %s from epoch %d, and %s.", out, outcome.kept_epoch, folder / "report.html")
    _log_verdict(outcome)
    return outcome


def _log_verdict(outcome: Outcome) -> None:
    for line in outcome.verdict:
        _log.info("%s", line)
