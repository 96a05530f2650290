"""How likely a caption is to be good, by a judge that the trainer fits on the dev split.

Shapes: B photos, N cells, C feature width, P prototypes, V vocabulary.
"""

import math
import statistics
from dataclasses import dataclass

import torch
from torch import Tensor

from swincap.search import Sentence


@dataclass(frozen=True)
class Judge:
    """Confidence is the caption's likely rank among dev captions, times trust in the picture."""

    centre: Tensor  # (C,): of the training photos' mean features
    prototypes: Tensor  # (P, C): the outlooks of the kinds of photo seen in training
    rank_weights: Tensor  # over the sentence's signs, then the outlook, then the words
    photo_weights: Tensor  # (C + 1,): tell a photo from a blank, noise, a screenshot or a logo
    strange: Tensor  # (2,): the familiarity at which trust is halved, and the width of that fall

    def outlooks(self, features: Tensor) -> Tensor:
        """From (B, N, C): the direction (B, C) in which each photo differs from the usual."""
        return torch.nn.functional.normalize(features.float().mean(1).cpu() - self.centre, dim=-1)

    def familiarity(self, outlooks: Tensor) -> Tensor:
        return (outlooks @ self.prototypes.T).amax(-1)

    def trust(self, outlooks: Tensor) -> Tensor:
        is_photo = (outlooks @ self.photo_weights[:-1] + self.photo_weights[-1]).sigmoid()
        return (
            is_photo * ((self.familiarity(outlooks) - self.strange[0]) / self.strange[1]).sigmoid()
        )

    def clues(self, outlook: Tensor, sentence: Sentence, vocabulary_size: int) -> Tensor:
        logs = [math.log(max(p, 1e-6)) for p in sentence.probabilities]
        familiarity = float(self.familiarity(outlook))
        signs = [1, statistics.fmean(logs), min(logs), sum(logs), len(logs), familiarity]
        words = torch.zeros(vocabulary_size)
        words[sentence.words] = len(set(sentence.words)) ** -0.5
        return torch.cat([torch.tensor(signs), outlook, words])

    def __call__(self, features: Tensor, sentence: Sentence, vocabulary_size: int) -> float:
        """For one photo's (N, C) features."""
        (outlook,) = self.outlooks(features[None])
        rank = self.clues(outlook, sentence, vocabulary_size) @ self.rank_weights
        return float(rank.clamp(0.01, 1) * self.trust(outlook))


def fluency(sentence: Sentence) -> float:
    """The confidence of a model that has no judge: the geometric mean of the probabilities."""
    return statistics.geometric_mean(max(p, 1e-12) for p in sentence.probabilities)
