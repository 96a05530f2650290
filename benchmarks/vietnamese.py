"""The last stage of `vi`, in 4-fold cross-validation on UIT-ViIC, beside a constant caption."""

from pathlib import Path

import typer

from benchmarks.intervals import ScoredCaptions, print_table
from benchmarks.trials import show_progress
from swincap.bundles.store import BUILT_IN
from training.built_in.build import Builder, as_served
from training.built_in.materials import Materials
from training.built_in.settings import Declared
from training.commands.options import CACHE_LIMIT
from training.commands.setup import run_context
from training.data.corpus import Corpus
from training.evaluation.baselines import best_constant
from training.evaluation.captioning import Evaluator
from training.runs.studies import folds_of


def main(data: Path, runs: Path = Path("runs")) -> None:
    """DATA and RUNS are as for `make model-vi`, whose first stage this shares."""
    show_progress()
    with run_context(None, "auto", None, 2 * CACHE_LIMIT) as context:
        builder = Builder(Materials(data, runs, Declared(), context), BUILT_IN)
        settings, written = Declared().model("vi"), dict[Path, str]()
        assert settings.then
        first, examples = builder.trained("vi", settings), builder.peoples_captions(settings.then)
        before = Evaluator(context.model_of(as_served(first, settings))).captions(examples)
        for fold in folds_of(Corpus(examples), 4, seed=0):
            test, rest = fold.part("test"), fold.part("train") + fold.part("dev")
            model = context.model_of(as_served(builder.continued("vi", first, rest), settings))
            written |= zip((e.path for e in test), Evaluator(model).captions(test), strict=True)
    sentence = best_constant(examples, "vi")
    rows = {
        f"Always: {sentence}": [sentence] * len(examples),
        "Model-labelled captions alone": before,
        "Then people's": [written[each.path] for each in examples],
    }
    scored = {name: ScoredCaptions(captions, examples, "vi") for name, captions in rows.items()}
    print_table(["", "CIDEr"], [[k, v.cells("cider", None)[0]] for k, v in scored.items()])


if __name__ == "__main__":
    typer.run(main)
