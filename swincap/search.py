"""Beam search, batched over photos and beams, by one decoder or by the mean logits of several.

Shapes: B photos, K beams, T steps, N cells, V vocabulary.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from swincap.decoder import Decoder, Memory
from swincap.manifest import SearchSpec
from swincap.rules import Rules
from swincap.text import END, PAD, START

_GPU_STEPS_BETWEEN_CHECKS = 4  # asking which photos are done makes the host wait


class Sentence(NamedTuple):
    words: list[int]  # at least one, and no special tokens
    probabilities: list[float]


@dataclass(frozen=True)
class Found:
    sentences: list[Sentence]  # best first, all different
    attention: Tensor  # (words, N), for the best sentence
    evidence: Tensor  # (words, N)


class _Step(NamedTuple):
    photos: Tensor  # (B,): those of the batch that were not yet done
    parents: Tensor  # (B, K): the beam that each new beam grew from
    words: Tensor  # (B, K)
    log_probs: Tensor  # (B, K)
    glances: list[Tensor]  # for each decoder, (B, K, any), by parent


@torch.no_grad()
def beam_search(
    decoders: Sequence[Decoder],
    features: Tensor,
    spec: SearchSpec,
    rules: Rules | None = None,
    costs: Tensor | None = None,
) -> list[Found]:
    """Nothing here mixes two photos, so what is found for one does not depend on its batch.

    `costs` (B, V) discourages words. The probabilities returned are the model's own all the same.
    """
    rules = rules or Rules(len(decoders[0].word_bias), features.device)
    memories = [decoder.remember(features) for decoder in decoders]
    steps, scores = _grow(decoders, memories, spec, rules, costs)
    scores, ranking = scores.sort(descending=True, stable=True)
    words, log_probs, glances = _trace_back(steps, ranking)
    attention, evidence = _maps(decoders, memories, words[:, 0], glances)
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


def _grow(
    decoders: Sequence[Decoder],
    memories: Sequence[Memory],
    spec: SearchSpec,
    rules: Rules,
    costs: Tensor | None,
) -> tuple[list[_Step], Tensor]:
    """A beam that has ended keeps its place. A photo leaves the batch when all of its have."""
    B, K, device = len(memories[0].cells), spec.beam_size, memories[0].cells.device
    photos = torch.arange(B, device=device)
    states = [each.start(memory, K) for each, memory in zip(decoders, memories, strict=True)]
    said = torch.full((B, K, 1), START, device=device)
    scores = torch.full((B, K), -math.inf, device=device)
    scores[:, 0] = 0
    final = torch.empty_like(scores)
    ended = torch.zeros(B, K, dtype=torch.bool, device=device)
    check_every = _GPU_STEPS_BETWEEN_CHECKS if device.type == "cuda" else 1
    steps = []
    for position in range(spec.max_length + 1):
        stepping = zip(decoders, memories, states, strict=True)
        logits, grown, glances = zip(
            *(d.step(m, s, said[..., -1]) for d, m, s in stepping), strict=True
        )
        log_probs = _mean(logits).float().log_softmax(-1)
        merit = rules.apply(log_probs, said[..., 1:], spec)
        if costs is not None:
            merit -= costs[photos, None]
        scores, parents, words = _choose(merit, scores, ended)
        rows = torch.arange(len(photos), device=device)[:, None]
        steps.append(_Step(photos, parents, words, log_probs[rows, parents, words], [*glances]))
        states = [state[rows, parents] for state in grown]
        said = torch.cat([said[rows, parents], words[..., None]], -1)
        ended = (words <= END) | ~scores.isfinite()  # PAD is below END
        if (position + 1) % check_every and position < spec.max_length:
            continue
        going = (~ended).any(-1).nonzero()[:, 0]
        if len(going) < len(photos):
            final[photos] = scores / (said[..., 1:] != PAD).sum(-1) ** spec.length_penalty
            if not len(going):
                break
            photos, said, scores, ended, *states = (
                each[going] for each in (photos, said, scores, ended, *states)
            )
            memories = [memory.of(going) for memory in memories]
    return steps, final


def _choose(merit: Tensor, scores: Tensor, ended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The next beams' scores, parents and words. One that has ended stays, and adds PAD."""
    K, ended = scores.shape[-1], ended[..., None]
    merit, offers = merit.topk(min(K, merit.shape[-1]))  # (B, K, offers)
    stay = torch.full_like(merit, -math.inf)
    stay[..., 0] = 0
    totals = scores[..., None] + stay.where(ended, merit)
    chosen = totals.masked_fill(ended & totals.isfinite(), math.inf).flatten(1).topk(K).indices
    words = offers.masked_fill(ended, PAD).flatten(1).gather(1, chosen)
    return totals.flatten(1).gather(1, chosen), chosen // offers.shape[-1], words


def _trace_back(steps: list[_Step], beams: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Words and log-probabilities (B, K, T) of the given beams, and the first one's glances."""
    beams = beams.clone()
    (B, K), T = beams.shape, len(steps)
    words, log_probs = beams.new_full((B, K, T), PAD), steps[0].log_probs.new_zeros(B, K, T)
    glances = [each.new_ones(B, T, each.shape[-1]) for each in steps[0].glances]
    for position, step in reversed(list(enumerate(steps))):
        own, rows = beams[step.photos], torch.arange(len(step.photos), device=beams.device)
        words[step.photos, :, position] = step.words.gather(1, own)
        log_probs[step.photos, :, position] = step.log_probs.gather(1, own)
        beams[step.photos] = parents = step.parents.gather(1, own)
        for whole, part in zip(glances, step.glances, strict=True):
            whole[step.photos, position] = part[rows, parents[:, 0]]
    return words, log_probs, glances


def _maps(
    decoders: Sequence[Decoder], memories: list[Memory], words: Tensor, glances: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """Plain attention, and evidence: each cell's share of what the photo added to the logit.

    Plain weights gather on background cells, so they stand in only where no cell added anything.
    """
    each = [d.maps(m, words, g) for d, m, g in zip(decoders, memories, glances, strict=True)]
    attention, added = (_mean(parts).float().cpu() for parts in zip(*each, strict=True))
    evidence = added.relu().where(added.relu().sum(-1, True) > 1e-12, attention)
    return attention / attention.sum(-1, True), evidence / evidence.sum(-1, True)


def _mean(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.stack(list(parts)).mean(0)
