"""From a search's back-pointers to its sentences, and the best one's maps. `beam` has shapes."""

import math
from collections.abc import Sequence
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


def backtrack(
    steppers: Sequence[Stepper], memories: Sequence[Memory], steps: list[Step], scores: Tensor
) -> list[SearchResult]:
    scores, ranking = scores.sort(descending=True, stable=True)
    words, log_probs, gated_attention = _follow_parents(steps, ranking)
    maps = _maps(steppers, memories, words[:, 0], gated_attention) if gated_attention else ()
    results = []
    beams = zip(scores.tolist(), words.tolist(), log_probs.exp().tolist(), strict=True)
    for photo, ranked in enumerate(beams):
        hypotheses = [
            Hypothesis(ids[: ids.index(END)], probabilities[: ids.index(END)])
            for score, ids, probabilities in zip(*ranked, strict=True)
            if math.isfinite(score)  # a tiny vocabulary cannot fill a wide beam
        ]
        if not hypotheses:
            raise FloatingPointError("The model's outputs are not finite numbers.")
        count = len(hypotheses[0].words)
        results.append(SearchResult(hypotheses, *(each[photo, :count] for each in maps)))
    return results


def _follow_parents(steps: list[Step], beams: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Words and log-probabilities (B, K, T) of the given beams, and the first one's attention."""
    beams = beams.clone()
    (B, K), T = beams.shape, len(steps)
    words, log_probs = beams.new_full((B, K, T), PAD), steps[0].log_probs.new_zeros(B, K, T)
    gated_attention = [each.new_ones(B, T, each.shape[-1]) for each in steps[0].gated_attention]
    for position, step in reversed(list(enumerate(steps))):
        own, rows = beams[step.photos], torch.arange(len(step.photos), device=beams.device)
        words[step.photos, :, position] = step.words.gather(1, own)
        log_probs[step.photos, :, position] = step.log_probs.gather(1, own)
        beams[step.photos] = parents = step.parents.gather(1, own)
        for whole, part in zip(gated_attention, step.gated_attention, strict=True):
            whole[step.photos, position] = part[rows, parents[:, 0]]
    return words, log_probs, gated_attention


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
