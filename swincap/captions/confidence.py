"""How likely a caption is to be good, by an estimator that the trainer fits on the dev split.

Shapes: B photos, N cells, C feature width, P prototypes, V vocabulary.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from swincap.features import pool
from swincap.search.backtracking import Hypothesis

_FROM_DISK = {"strange": "novelty"}
_WORD_ERRORS = "word_errors.weights", "word_errors.bias", "word_errors.cost"


@dataclass(frozen=True)
class WordErrors:
    """A logistic regression for the chance that a word is the first false one of its sentence."""

    weights: NDArray[np.float32]  # over what `WordPredictors` gives
    bias: NDArray[np.float32]  # (V,): some words, such as "wooden", are false more than others
    cost: float  # of a false caption, against what a longer true one is worth

    def chances(self, predictors: NDArray[np.float32], words: list[int]) -> NDArray[np.float32]:
        """That the sentence is true up to each word."""
        logits = (predictors * self.weights).sum(-1) + self.bias[words]
        chances: NDArray[np.float32] = np.exp(-np.logaddexp(0, logits).cumsum())
        return chances


@dataclass(frozen=True)
class ConfidenceEstimator:
    """Confidence is the caption's likely rank among dev captions, times trust in the picture.

    With `word_errors`, the chance that the caption is true takes the place of its rank.
    """

    centre: Tensor  # (C,): of the training photos' mean features
    prototypes: Tensor  # (P, C): the embeddings of the kinds of photo seen in training
    # Over the sentence's statistics, then the embedding, then the words. It is empty where there
    # were too few dev photos to fit it on, and then the estimator gives only its `trust`.
    rank_weights: Tensor
    photo_weights: Tensor  # (C + 1,): tell a photo from a blank, noise, a screenshot or a logo
    novelty: Tensor  # (2,): the familiarity at which trust is halved, and the width of that fall
    word_errors: WordErrors | None = None

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        own = {_FROM_DISK.get(name, name): each.float() for name, each in tensors.items()}
        errors = None
        if found := [own.pop(name).numpy() for name in _WORD_ERRORS if name in own]:
            weights, bias, cost = found
            errors = WordErrors(weights, bias, float(cost))
        return cls(**own, word_errors=errors)

    def tensors(self) -> dict[str, Tensor]:
        on_disk, own = {name: stored for stored, name in _FROM_DISK.items()}, dict(vars(self))
        if errors := own.pop("word_errors"):
            own |= zip(_WORD_ERRORS, map(torch.tensor, vars(errors).values()), strict=True)
        return {on_disk.get(name, name): tensor for name, tensor in own.items()}

    def embeddings(self, features: Tensor) -> Tensor:
        """From (B, N, C): the direction (B, C) in which each photo differs from the usual."""
        return torch.nn.functional.normalize(pool(features.float()).cpu() - self.centre, dim=-1)

    def familiarity(self, embeddings: Tensor) -> Tensor:
        return (embeddings @ self.prototypes.T).amax(-1)

    def trust(self, embeddings: Tensor) -> Tensor:
        is_photo = (embeddings @ self.photo_weights[:-1] + self.photo_weights[-1]).sigmoid()
        return (
            is_photo
            * ((self.familiarity(embeddings) - self.novelty[0]) / self.novelty[1]).sigmoid()
        )

    def predictors(
        self,
        embedding: Tensor,
        hypothesis: Hypothesis,
        vocabulary_size: int,
        support: Sequence[float] = (),
    ) -> Tensor:
        """`support` is what the bundle's tagger, if it has one, says of the sentence."""
        logs = [math.log(max(p, 1e-6)) for p in hypothesis.probabilities]
        familiarity = float(self.familiarity(embedding))
        summary = [1, statistics.fmean(logs), min(logs), sum(logs), len(logs), familiarity]
        words = torch.zeros(vocabulary_size)
        words[hypothesis.words] = len(set(hypothesis.words)) ** -0.5
        return torch.cat([torch.tensor([*summary, *support]), embedding, words])

    def __call__(
        self,
        features: Tensor,
        hypothesis: Hypothesis,
        vocabulary_size: int,
        support: Sequence[float] = (),
        *,
        familiar: bool = False,
    ) -> float:
        """For one photo's (N, C) features. One that is known to be `familiar` is trusted."""
        (embedding,) = self.embeddings(features[None])
        trust = 1.0 if familiar else self.trust(embedding)
        rank = self.predictors(embedding, hypothesis, vocabulary_size, support) @ self.rank_weights
        return float(rank.clamp(0.01, 1) * trust)


def fluency(probabilities: Sequence[float]) -> float:
    """The confidence of a model that cannot rank captions: the probabilities' geometric mean."""
    return statistics.geometric_mean(max(p, 1e-12) for p in probabilities)
