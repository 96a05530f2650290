"""Rotations that make a Transformer's activations fit int8 (QuaRot: Ashkboos et al., 2024).

A few channels are hundreds of times as large as the rest, and would leave those no int8 steps.
Rotating the input of a product spreads each channel over all of them. Rotating its weights the
same way leaves the result as it was. No calibration data is needed.
"""

import math

import torch
from torch import Tensor


def random_rotation(size: int) -> Tensor:
    """The same one every time."""
    noise = torch.randn(size, size, generator=torch.Generator().manual_seed(0))
    rotation: Tensor = torch.linalg.qr(noise).Q
    return rotation


def hadamard(size: int) -> Tensor:
    """The rotation that spreads each channel evenly. The size is a power of two."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(len(matrix))


def rotate_blocks(matrix: Tensor, size: int) -> Tensor:
    """Rotate each run of `size` columns by itself."""
    return (torch.unflatten(matrix, -1, (-1, size)) @ hadamard(size)).flatten(-2)
