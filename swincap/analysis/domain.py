"""Whether a photo is of the kind that a model was adapted to. C is the feature width."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from swincap.features import pool


@dataclass(frozen=True, eq=False)
class Domain:
    """A photo lies in the domain if it passes two tests.

    It must be similar enough to one of the photos that the model was adapted to. And a linear
    classifier, fitted to tell those from the photos that the model knew before, must accept it.
    """

    centre: Tensor  # (C,): of the photos that the model knew before
    prototypes: Tensor  # (any, C): embeddings of the photos that it was adapted to
    least_familiarity: Tensor  # a cosine, to the nearest prototype
    weights: Tensor  # (C + 1,): the classifier, with its bias last

    def contains(self, embeddings: Tensor) -> Tensor:
        near = (embeddings @ self.prototypes.T).amax(-1) >= self.least_familiarity
        return near & (embeddings @ self.weights[:-1] + self.weights[-1] >= 0)

    def holds(self, features: Tensor) -> bool:
        """For one photo's (cells, C) features."""
        return bool(self.contains(normalize(pool(features.float()).cpu() - self.centre, dim=-1)))
