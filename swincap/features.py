"""An encoder's features (..., N, C): a square grid of cells, and perhaps one row that pools it."""

import math

from torch import Tensor


def cells_of(features: Tensor) -> Tensor:
    return features[..., : math.isqrt(features.shape[-2]) ** 2, :]


def pool(features: Tensor) -> Tensor:
    """(..., C): the encoder's own pooled vector, or else the mean of the cells."""
    count = features.shape[-2]
    return features.mean(-2) if math.isqrt(count) ** 2 == count else features[..., -1, :]
