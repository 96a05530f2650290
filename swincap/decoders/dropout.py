"""Dropout that is quick on a CPU, where drawing its mask can take a quarter of a training step."""

import torch
from torch import Tensor, nn

_LARGE = 2**17  # elements
_LEVELS = 256


class Dropout(nn.Dropout):
    """A large mask takes one random byte for each element, so its rate is a multiple of 1/256."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and values.numel() >= _LARGE):
            return super().forward(values)
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        draws, dropped = words.view(torch.uint8)[: values.numel()], int(self.p * _LEVELS)
        mask = draws.view(values.shape).ge_(dropped).to(values.dtype)
        return values * mask.mul_(_LEVELS / (_LEVELS - dropped))
