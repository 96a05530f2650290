"""Beam search, batched over photos and beams.

Shapes: B photos, K beams, T steps, N cells, V vocabulary.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from swincap.decoder import Decoder, Memory
from swincap.manifest import SearchSpec
from swincap.text import END, PAD, SPECIALS, START

_GPU_STEPS_BETWEEN_CHECKS = 4  # asking whether all beams have ended makes the host wait


class Sentence(NamedTuple):
    words: list[int]  # at least one, and no special tokens
    probabilities: list[float]


@dataclass(frozen=True)
class Found:
    sentences: list[Sentence]  # best first, all different
    attention: Tensor  # (words, N), for the best sentence
    evidence: Tensor  # (words, N)


class _Step(NamedTuple):
    parents: Tensor  # (B, K): the beam that each new beam grew from
    words: Tensor  # (B, K)
    log_probs: Tensor  # (B, K)
    glances: Tensor  # (B, K, any), by parent


@torch.no_grad()
def beam_search(decoder: Decoder, features: Tensor, spec: SearchSpec) -> list[Found]:
    """Nothing here mixes two photos, so what is found for one does not depend on its batch."""
    memory = decoder.remember(features)
    steps, scores = _grow(decoder, memory, spec)
    lengths = _lengths(steps)
    scores, ranking = (scores / lengths**spec.length_penalty).sort(descending=True, stable=True)
    words, log_probs, glances = _trace_back(steps, ranking)
    attention, evidence = (each.cpu() for each in decoder.maps(memory, words[:, 0], glances))
    found = []
    beams = zip(scores.tolist(), words.tolist(), log_probs.exp().tolist(), strict=True)
    for photo, ranked in enumerate(beams):
        sentences = [
            Sentence(ids[: ids.index(END)], probabilities[: ids.index(END)])
            for score, ids, probabilities in zip(*ranked, strict=True)
            if math.isfinite(score)  # a tiny vocabulary cannot fill a wide beam
        ]
        if not sentences:
            raise FloatingPointError("The model's outputs are not finite numbers.")
        count = len(sentences[0].words)
        found.append(Found(sentences, attention[photo, :count], evidence[photo, :count]))
    return found


def _grow(decoder: Decoder, memory: Memory, spec: SearchSpec) -> tuple[list[_Step], Tensor]:
    """A beam that has ended keeps its place, so a photo is done when K sentences have."""
    B, K, device = len(memory.cells), spec.beam_size, memory.cells.device
    photos = torch.arange(B, device=device)[:, None]
    state = memory.start[:, None].expand(-1, K, -1, -1, -1)
    words = torch.full((B, K), START, device=device)
    scores = torch.full((B, K), -math.inf, device=device)
    scores[:, 0] = 0
    ended = torch.zeros(B, K, 1, dtype=torch.bool, device=device)
    check_every = _GPU_STEPS_BETWEEN_CHECKS if device.type == "cuda" else 1
    steps = []
    for position in range(spec.max_length + 1):
        logits, state, glances = decoder.step(memory, state, words)
        allowed = _forbid(logits.float().log_softmax(-1), position, spec.max_length)
        log_probs, offers = allowed.topk(min(K, allowed.shape[-1]))  # (B, K, offers)
        stay = torch.full_like(log_probs, -math.inf)  # an ended beam's one offer: PAD, at no cost
        stay[..., 0] = 0
        log_probs, offers = stay.where(ended, log_probs), offers.masked_fill(ended, PAD)
        totals = scores[..., None] + log_probs
        chosen = totals.masked_fill(ended & totals.isfinite(), math.inf).flatten(1).topk(K).indices
        parents = chosen // offers.shape[-1]
        scores, words, log_probs = (
            t.flatten(1).gather(1, chosen) for t in (totals, offers, log_probs)
        )
        state = state[photos, parents]
        ended = (ended[photos, parents, 0] | (words == END) | ~scores.isfinite())[..., None]
        steps.append(_Step(parents, words, log_probs, glances))
        if (position + 1) % check_every == 0 and ended.all():
            break
    return steps, scores


def _forbid(log_probs: Tensor, position: int, max_length: int) -> Tensor:
    """No special tokens and no empty caption, and at the length limit every beam must end."""
    log_probs[..., :END] = -math.inf
    log_probs[..., END + 1 : None if position == max_length else len(SPECIALS)] = -math.inf
    if position == 0:
        log_probs[..., END] = -math.inf
    return log_probs


def _lengths(steps: list[_Step]) -> Tensor:
    """(B, K): the tokens in each final beam, END included."""
    lengths = torch.zeros_like(steps[0].words)
    for step in steps:
        lengths = lengths.gather(1, step.parents) + (step.words != PAD)
    return lengths


def _trace_back(steps: list[_Step], beams: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Words and log-probabilities (B, K, T) of the given beams, and the first one's glances."""
    photos = torch.arange(len(beams), device=beams.device)
    words, log_probs, glances = [], [], []
    for step in reversed(steps):
        words.append(step.words.gather(1, beams))
        log_probs.append(step.log_probs.gather(1, beams))
        beams = step.parents.gather(1, beams)
        glances.append(step.glances[photos, beams[:, 0]])
    return (
        torch.stack(words[::-1], 2),
        torch.stack(log_probs[::-1], 2),
        torch.stack(glances[::-1], 1),
    )
