"""Beam search, batched over photos and beams, by one decoder or by the mean logits of several.

Shapes: B photos, K beams, T steps, N cells, V vocabulary.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swincap.decoders.decoder import Memory
from swincap.decoders.steppers import Stepper
from swincap.search.backtracking import Rerank, SearchResult, Step, backtrack, mean_over_decoders
from swincap.search.rules import Rules
from swincap.specs import SearchSpec
from swincap.text.vocabulary import END, PAD, START

_GPU_STEPS_BETWEEN_CHECKS = 4  # asking which photos are done makes the host wait


@dataclass(frozen=True)
class _Beams:
    """Of the photos that are not yet done."""

    photos: Tensor  # (B,): their places in the batch
    words: Tensor  # (B, K, T): START, then the words so far, with PAD after END
    scores: Tensor  # (B, K)
    ended: Tensor  # (B, K)
    states: list[Tensor]  # for each decoder
    memories: list[Memory]
    penalties: Tensor | None  # (B, 1, V)

    def select(self, rows: Tensor) -> "_Beams":
        photos, words, scores, ended, *states = (
            each[rows] for each in (self.photos, self.words, self.scores, self.ended, *self.states)
        )
        memories = [each.select(rows) for each in self.memories]
        penalties = None if self.penalties is None else self.penalties[rows]
        return _Beams(photos, words, scores, ended, states, memories, penalties)


@torch.no_grad()
def beam_search(
    steppers: Sequence[Stepper],
    features: Tensor,
    spec: SearchSpec,
    rules: Rules | None = None,
    penalties: Tensor | None = None,
    *,
    tags: Tensor | None = None,
    maps: bool = True,
    rerank: Rerank | None = None,
) -> list[SearchResult]:
    """Nothing here mixes two photos, so what is found for one does not depend on its batch.

    `penalties` (B, V) discourages words. The probabilities returned are the model's own.
    """
    rules = rules or Rules(steppers[0].vocabulary_size, features.device)
    check_every = _GPU_STEPS_BETWEEN_CHECKS if features.is_cuda else 1
    memories = [stepper.memory_of(features, tags) for stepper in steppers]
    beams = _start(steppers, memories, spec.beam_size, penalties)
    steps, final_scores = [], torch.empty_like(beams.scores)
    for length in range(spec.max_length + 1):
        beams, step = _advance(steppers, beams, spec, rules)
        steps.append(step if maps else step._replace(gated_attention=[]))
        if (length + 1) % check_every and length < spec.max_length:
            continue
        unfinished = (~beams.ended).any(-1).nonzero()[:, 0]
        if len(unfinished) < len(beams.scores):
            lengths = (beams.words[..., 1:] != PAD).sum(-1)
            final_scores[beams.photos] = beams.scores / lengths**spec.length_penalty
            if not len(unfinished):
                break
            beams = beams.select(unfinished)
    return backtrack(steppers, memories, steps, final_scores, rerank)


def _advance(
    steppers: Sequence[Stepper], beams: _Beams, spec: SearchSpec, rules: Rules
) -> tuple[_Beams, Step]:
    """By one word. Nothing here makes the host wait for a GPU."""
    log_probs, states, gated_attention = _predict(steppers, beams)
    word_scores = rules.apply(log_probs, beams.words[..., 1:], spec)
    if beams.penalties is not None:
        word_scores -= beams.penalties
    scores, parents, words = _choose(word_scores, beams)
    rows = torch.arange(len(scores), device=scores.device)[:, None]
    step = Step(beams.photos, parents, words, log_probs[rows, parents, words], gated_attention)
    beams = replace(
        beams,
        words=torch.cat([beams.words[rows, parents], words[..., None]], -1),
        scores=scores,
        ended=~((words > END) & (scores > -math.inf)),  # PAD is below END
        states=[state[rows, parents] for state in states],
    )
    return beams, step


def _start(
    steppers: Sequence[Stepper], memories: list[Memory], width: int, penalties: Tensor | None
) -> _Beams:
    """One live beam for each photo, so that the first step does not pick one word K times."""
    B, device = len(memories[0].cells), memories[0].cells.device
    scores = torch.full((B, width), -math.inf, device=device)
    scores[:, 0] = 0
    return _Beams(
        photos=torch.arange(B, device=device),
        words=torch.full((B, width, 1), START, device=device),
        scores=scores,
        ended=torch.zeros(B, width, dtype=torch.bool, device=device),
        states=[each.start(memory, width) for each, memory in zip(steppers, memories, strict=True)],
        memories=memories,
        penalties=None if penalties is None else penalties[:, None],
    )


def _predict(
    steppers: Sequence[Stepper], beams: _Beams
) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """The next word's log-probabilities (B, K, V), and each decoder's state and gated attention."""
    outputs = [
        stepper.step(memory, state, beams.words[..., -1])
        for stepper, memory, state in zip(steppers, beams.memories, beams.states, strict=True)
    ]
    logits, states, gated_attention = zip(*outputs, strict=True)
    return mean_over_decoders(logits).float().log_softmax(-1), [*states], [*gated_attention]


def _choose(word_scores: Tensor, beams: _Beams) -> tuple[Tensor, Tensor, Tensor]:
    """The next beams' scores, parents and words. One that has ended stays, and adds PAD."""
    K, ended = beams.scores.shape[-1], beams.ended[..., None]
    gains, candidates = word_scores.topk(min(K, word_scores.shape[-1]))  # (B, K, candidates)
    gains.masked_fill_(ended, -math.inf)[..., :1].masked_fill_(ended, 0)
    totals = gains.add_(beams.scores[..., None])
    chosen = totals.masked_fill(ended & (totals > -math.inf), math.inf).flatten(1).topk(K).indices
    words = candidates.masked_fill(ended, PAD).flatten(1).gather(1, chosen)
    return totals.flatten(1).gather(1, chosen), chosen // candidates.shape[-1], words
