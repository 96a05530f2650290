"""Matrices stored in 8 bits, with a scale for each row."""

from collections.abc import Mapping

import torch
from torch import Tensor

_SCALES = ".scales"  # ends the name of a matrix's scales
_LEVELS = 127


def quantized(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Scales are rounded to half precision first, so storing a second time changes nothing."""
    stored = dict(tensors)
    for name, matrix in tensors.items():
        if matrix.ndim == 2 and matrix.is_floating_point():
            scales = (matrix.abs().amax(1, True) / _LEVELS).clamp(min=2**-14).half().float()
            levels = (matrix / scales).round().clamp(-_LEVELS, _LEVELS)
            stored |= {name: levels.to(torch.int8), name + _SCALES: scales}
    return stored


def dequantized(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: tensor * stored[name + _SCALES].float() if name + _SCALES in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(_SCALES)
    }
