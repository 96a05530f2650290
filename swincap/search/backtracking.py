"""From a search's back-pointers to its sentences, and the best one's maps. `beam` has shapes."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from swincap.decoders.decoder import Memory
from swincap.decoders.steppers import Stepper
from swincap.text.vocabulary import END, PAD


class Hypothesis(NamedTuple):
    words: list[int]  # at least one, and no special tokens
    probabilities: list[float]


# From a photo's place in the batch and its sentences, to some of their beginnings in a new order.
Rerank = Callable[[int, list[Hypothesis]], list[Hypothesis]]


@dataclass(frozen=True)
class SearchResult:
    hypotheses: list[Hypothesis]  # best first, all different
    attention: Tensor | None = None  # (words, N), for the best one, if maps were asked for
    evidence: Tensor | None = None  # (words, N)


class Step(NamedTuple):
    photos: Tensor  # (B,): those of the batch that were not yet done
    parents: Tensor  # (B, K): the beam that each new beam grew from
    words: Tensor  # (B, K)
    log_probs: Tensor  # (B, K)
    gated_attention: list[Tensor]  # for each decoder, (B, K, any), by parent; empty with no maps


class _Path(NamedTuple):
    hypothesis: Hypothesis
    rows: list[int]  # of each word, in the gated attention of all steps, photos and beams


def backtrack(
    steppers: Sequence[Stepper],
    memories: Sequence[Memory],
    steps: list[Step],
    scores: Tensor,
    rerank: Rerank | None = None,
) -> list[SearchResult]:
    found, best_rows = [], []
    for photo, paths in enumerate(_follow_parents(steps, scores)):
        if not paths:
            raise FloatingPointError("The model's outputs are not finite numbers.")
        hypotheses = [each for each, _ in paths]
        found.append(rerank(photo, hypotheses) if rerank else hypotheses)
        count = len(words := found[-1][0].words)
        best_rows.append(next(rows[:count] for e, rows in paths if e.words[:count] == words))
    if not steps[0].gated_attention:
        return [*map(SearchResult, found)]
    best, rows = (_padded(each, scores.device) for each in ([e[0].words for e in found], best_rows))
    by_decoder = zip(*(step.gated_attention for step in steps), strict=True)
    maps = _maps(steppers, memories, best, [torch.cat(e).flatten(0, 1)[rows] for e in by_decoder])
    return [
        SearchResult(hypotheses, *(each[photo, : len(hypotheses[0].words)] for each in maps))
        for photo, hypotheses in enumerate(found)
    ]


def _follow_parents(steps: list[Step], scores: Tensor) -> list[list[_Path]]:
    """Each photo's sentences, best first. Lists are faster to walk than such small tensors."""
    photos, parents, words, log_probs = map(torch.cat, zip(*(e[:4] for e in steps), strict=True))
    width, rows_of = scores.shape[-1], defaultdict[int, list[int]](list)
    for row, photo in enumerate(photos.tolist()):
        rows_of[photo].append(row)
    parent_at, word_at, chance_at = (each.tolist() for each in (parents, words, log_probs.exp()))

    def path_to(photo: int, beam: int) -> _Path:
        path = _Path(Hypothesis([], []), [])
        for row in reversed(rows_of[photo]):
            if word_at[row][beam] not in (END, PAD):
                path.hypothesis.words.insert(0, word_at[row][beam])
                path.hypothesis.probabilities.insert(0, chance_at[row][beam])
                path.rows.insert(0, row * width + parent_at[row][beam])
            beam = parent_at[row][beam]
        return path

    scores, ranking = scores.sort(descending=True, stable=True)
    ranked = zip(scores.tolist(), ranking.tolist(), strict=True)
    return [  # a tiny vocabulary cannot fill a wide beam
        [path_to(photo, beam) for score, beam in zip(*own, strict=True) if math.isfinite(score)]
        for photo, own in enumerate(ranked)
    ]


def _padded(rows: Sequence[list[int]], device: torch.device) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows], device=device)


def _maps(
    steppers: Sequence[Stepper],
    memories: Sequence[Memory],
    words: Tensor,
    gated_attention: list[Tensor],
) -> tuple[Tensor, Tensor]:
    """Raw attention, and evidence: each cell's share of what attention added to the logit.

    Raw weights gather on background cells, so they stand in only where no cell added anything.
    """
    each = [
        s.maps(m, words, g) for s, m, g in zip(steppers, memories, gated_attention, strict=True)
    ]
    attention, added = (mean_over_decoders(p).float().cpu() for p in zip(*each, strict=True))
    evidence = added.relu().where(added.relu().sum(-1, True) > 1e-12, attention)
    return attention / attention.sum(-1, True), evidence / evidence.sum(-1, True)


def mean_over_decoders(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.stack(list(parts)).mean(0)
