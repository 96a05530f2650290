"""A linear classifier of the words in a photo's caption, and a stepper that follows it.

From a few dozen photos a decoder learns how the captions are put together, but it tells red from
pink by memorising the photos. A ridge regression does that part better, so its scores are added to
the decoder's logits.

Shapes: B photos, C feature width, W words of the training captions, V vocabulary.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from swincap.decoders.decoder import Memory
from swincap.decoders.steppers import Stepper
from swincap.features import pool

_UNLIKELY = 0.1  # scores well below this one all count as about the same


@dataclass(frozen=True)
class WordClassifier:
    centre: Tensor  # (C,): of the training photos' pooled features
    words: Tensor  # (W,): ids in the vocabulary
    weight: Tensor  # (W, C)
    intercept: Tensor  # (W,)
    frequencies: Tensor  # (W,): the share of the training captions that have each word
    blend: Tensor  # (4,): the weight of the decoder's logits, and then of each of the `terms`

    def scores(self, pooled: Tensor) -> Tensor:
        """From (..., C) to (..., W): near 1 for a word of the photo's caption, and else near 0."""
        embeddings = normalize(pooled - self.centre, dim=-1)
        return embeddings @ self.weight.float().T + self.intercept

    def terms(self, pooled: Tensor, vocabulary_size: int) -> Tensor:
        """From (C,) to (V, 3): a word's score, its frequency, and whether the captions had it."""
        evidence = torch.stack([self.scores(pooled).clamp(0, 1), self.frequencies.float()], -1)
        terms = torch.zeros(vocabulary_size, 3)
        terms[self.words, :2] = (evidence / _UNLIKELY).log1p()
        terms[self.words, 2] = 1
        return terms

    def adjustment(self, features: Tensor, vocabulary_size: int) -> Tensor:
        """For one photo's (cells, C) features: a bias for each logit, and then their scale."""
        blend = self.blend.float()
        bias = self.terms(pool(features.float()).cpu(), vocabulary_size) @ blend[1:]
        return torch.cat([bias, blend[:1]])


def no_adjustment(vocabulary_size: int) -> Tensor:
    return torch.cat([torch.zeros(vocabulary_size), torch.ones(1)])


class AdjustedStepper:
    """Scales and shifts another stepper's logits, for one batch of photos.

    The (B, V + 1) adjustments travel at the end of the memory's logit bias, so that each stays with
    its photo when the search drops those that are done.
    """

    def __init__(self, stepper: Stepper, adjustments: Tensor) -> None:
        self._stepper, self._adjustments = stepper, adjustments
        self.vocabulary_size = stepper.vocabulary_size
        self.start, self.maps = stepper.start, stepper.maps

    def memory_of(self, features: Tensor, tags: Tensor | None = None) -> Memory:
        memory = self._stepper.memory_of(features, tags)
        joined = torch.cat([memory.logit_bias, self._adjustments.to(memory.logit_bias)], -1)
        return memory._replace(logit_bias=joined)

    def step(self, memory: Memory, state: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        own, bias, scale = memory.logit_bias.tensor_split([-self.vocabulary_size - 1, -1], -1)
        logits, state, gated_attention = self._stepper.step(
            memory._replace(logit_bias=own), state, words
        )
        return logits * scale[:, None] + bias[:, None], state, gated_attention
