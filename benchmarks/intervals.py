"""Scores with 95% bootstrap intervals, and paired intervals for the change from another row."""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import BleuScorer

from training.data.corpus import Example
from training.evaluation.scoring import cider_of_each, for_scorers, score

RESAMPLES = 1000


class ScoredCaptions:
    """One row's captions, scored on the same resamples of the photos as every other row's."""

    def __init__(
        self, captions: Sequence[str], examples: Sequence[Example], language: str = "en"
    ) -> None:
        task, count = (captions, [each.references for each in examples], language), len(captions)
        self.scores = score(*task)
        truth, written = for_scorers(*task)
        weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        totals = weights @ [_ngram_counts(written[i][0], truth[i]) for i in range(count)]
        precision = np.exp(np.log((totals[:, :4] + 1e-9) / totals[:, 4:8]).mean(1))
        brevity = np.exp(np.minimum(0, 1 - totals[:, 8] / totals[:, 4]))
        self._resampled = {
            "bleu4": 100 * precision * brevity,
            "cider": weights @ cider_of_each(*task) / count,
        }

    def cells(self, metric: str, against: "ScoredCaptions | None") -> list[str]:
        """The score with its interval, and the interval of its change."""
        low, high = np.percentile(self._resampled[metric], [2.5, 97.5])
        own = f"{self.scores[metric]:.1f} ± {(high - low) / 2:.1f}"
        if against is None:
            return [own, ""]
        low, high = np.percentile(self._resampled[metric] - against._resampled[metric], [2.5, 97.5])
        return [own, f"{low:+.1f} to {high:+.1f}"]


def _ngram_counts(caption: str, references: list[str]) -> list[int]:
    (cooked,) = BleuScorer(caption, references).ctest
    closest = min(cooked["reflen"], key=lambda length: (abs(length - cooked["testlen"]), length))
    return [*cooked["correct"], *cooked["guess"], closest]


def median_and_range(ratios: Sequence[float]) -> str:
    return f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
