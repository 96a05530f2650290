"""Several runs that answer one question: cross-validation, and a grid search."""

import itertools
import logging
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from swincap.errors import InvalidOptionError
from training.data import splits
from training.data.corpus import Corpus
from training.errors import DataError
from training.evaluation.scoring import LABELS, Scores
from training.recipe import Recipe
from training.runs.context import RunContext
from training.runs.train import train

# These decide which photos are compared, so a grid over them would compare nothing.
_FIXED = {
    "image_column",
    "caption_column",
    "group_column",
    "splits",
    "train_only",
    "cross_validate",
}
_log = logging.getLogger(__name__)


def folds_of(corpus: Corpus, count: int, seed: int) -> Iterator[Corpus]:
    """Each group is tested once. Photos that the data itself marks for test take no part."""
    pool = [example for example in corpus.examples if example.split != "test"]
    for tested in splits.folds((each.group for each in pool if each.references), count, seed):
        examples = [
            replace(e, split="test" if e.group in tested and e.references else "train")
            for e in pool
        ]
        yield replace(corpus, examples=examples, seeded={})


def cross_validate(
    corpus: Corpus, recipe: Recipe, count: int, out: Path, context: RunContext
) -> list[Scores]:
    """The epoch is chosen on a tenth of the training folds, never on the fold that is scored."""
    results = []
    for number, fold in enumerate(folds_of(corpus, count, recipe.seed), 1):
        _log.info("Fold %d of %d", number, count)
        results.append(train(fold, recipe, out / f"fold-{number}", context).scores["test"])
    return results


def mean_of(results: Sequence[Scores]) -> Scores:
    return {name: round(statistics.fmean(each[name] for each in results), 2) for name in LABELS}


def parse_grid(axes: Sequence[str]) -> list[dict[str, str]]:
    """From `learning-rate=1e-3,2e-3` and the like, every combination."""
    values = {}
    for axis in axes:
        key, _, choices = axis.partition("=")
        key = key.strip().lower().replace("-", "_")
        if key not in Recipe.model_fields.keys() - _FIXED or not choices:
            raise InvalidOptionError(
                f"--try {axis} must be a setting of the model or its training, and its values, "
                "such as learning-rate=1e-3,2e-3."
            )
        values[key] = [choice.strip() for choice in choices.split(",")]
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def search_grid(
    corpus: Corpus,
    trials: Sequence[tuple[Mapping[str, str], Recipe]],
    folds: int | None,
    out: Path,
    context: RunContext,
) -> list[dict[str, Any]]:
    """Best first: by dev score, or with `folds` by the mean over them. The test split is unused."""
    corpus = replace(corpus, examples=[each for each in corpus.examples if each.split != "test"])
    results = []
    for number, (point, recipe) in enumerate(trials, 1):
        _log.info("Trial %d of %d: %s", number, len(trials), dict(point))
        place = out / f"trial-{number}"
        if folds:
            scores: Scores | None = mean_of(cross_validate(corpus, recipe, folds, place, context))
        else:
            on_dev = recipe.model_copy(update={"cross_validate": False})
            scores = train(corpus, on_dev, place, context).scores.get("dev")
        if scores is None:
            raise DataError("A grid search needs a dev split, so ten photos or more, or --folds.")
        results.append((scores[recipe.select_by], {"run": place.name, "settings": point, **scores}))
    return [result for _, result in sorted(results, key=lambda each: -each[0])]
