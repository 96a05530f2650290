"""What every encoder does, whatever runs it."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from swincap.images import Pixels
from swincap.system.hardware import Backend


class Encoder(Protocol):
    """Safe to call from several threads."""

    batch_size: int  # how many photos are worth encoding together
    device: torch.device
    backend: Backend
    identity: str  # equal for two encoders whose features are interchangeable

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        """(B, N, C) features, on `device`. `alone` says that nothing else wants the cores.

        They are the cells of a square grid, row by row. An encoder that pools its cells in a way of
        its own adds that vector as one more row.
        """
