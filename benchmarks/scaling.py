"""What more of the varied photos give: a smaller run of `en` on a quarter, a half and all of them.

Each has the tagger of `en`, which learned from them all, and of `coco-40k/` only the first photos.
"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.intervals import ScoredCaptions, print_table
from benchmarks.trials import show_progress
from swincap.bundles.store import BUILT_IN
from training.built_in import photos
from training.built_in.build import Builder, as_served
from training.built_in.materials import Materials
from training.built_in.sets import coco_originals
from training.built_in.settings import Declared
from training.commands.options import CACHE_LIMIT
from training.commands.setup import run_context
from training.data.corpus import Example
from training.evaluation.captioning import Evaluator

_LESS = {"coco-40k": 3500, "flickr8k": 500, "coco-more": 500}
_TRAINING = {"epochs": 2, "batch_size": 96}
_SEARCH = {"stop_below": 0.15}  # in place of a reranker, which would need judgements of each run


def main(
    data: Path,
    runs: Path = Path("runs"),
    share: Annotated[list[float] | None, typer.Option(help="Else 0.25, 0.5 and 1.")] = None,
) -> None:
    """DATA and RUNS are as for `make model-en`. All scores are of dev photos."""
    show_progress()
    with run_context(None, "auto", None, 2 * CACHE_LIMIT) as context:
        materials = Materials(data, runs, Declared(), context)
        whole = Declared().model("en")
        sources, subjects = Declared().sources(), photos.subjects(data, "dev")
        builder, rows = Builder(materials, BUILT_IN), []
        varied = [
            e for e in materials.photos("train") if e.captions and not sources[e.source].captions
        ]
        unseen = [Example(each.path, [], "dev", "") for each in subjects]
        for part in share or [0.25, 0.5, 1]:
            most = {k: round(part * n) for k, n in Counter(e.source for e in varied).items()}
            changes = {"photos": most | _LESS, "training": whole.training | _TRAINING}
            settings = whole.model_copy(update=changes | {"search": whole.search | _SEARCH})
            bundle = as_served(builder.trained("en", settings), settings)
            evaluator = Evaluator(context.model_of(bundle))
            sets = builder.examples(whole, "dev"), coco_originals(data, "dev")
            ciders = [
                ScoredCaptions(evaluator.captions(e), e, "en").cells("cider", None)[0] for e in sets
            ]
            named = map(photos.Subject.is_named_in, subjects, evaluator.captions(unseen))
            rows.append([f"{sum(most.values()):,}", *ciders, f"{sum(named) / len(subjects):.1%}"])
    print_table(["Varied photos", "CIDEr, varied", "CIDEr, COCO", "Subject named"], rows)


if __name__ == "__main__":
    typer.run(main)
