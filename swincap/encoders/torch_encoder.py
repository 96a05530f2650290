"""An encoder in PyTorch: on a GPU, or as the reference for the CPU's fast path."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from swincap.images import Pixels
from swincap.runtime.cuda_graphs import CudaGraphs, copy_async
from swincap.system.hardware import Backend, precision_on


class TorchEncoder:
    """Batched: in half precision on a GPU, and in fp32 on a CPU."""

    def __init__(
        self, backbone: nn.Module, device: torch.device, identity: str, *, cuda_graphs: bool = False
    ) -> None:
        self._backbone = backbone.to(device, precision_on(device)).eval()
        self._graphs = CudaGraphs(lambda pixels: [self._backbone(pixels)]) if cuda_graphs else None
        self.backend: Backend = "cuda-graph" if cuda_graphs else "eager"
        self.batch_size = 64 if device.type == "cuda" else 8
        self.device = device
        self.identity = identity

    @torch.no_grad()
    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        pixels = torch.from_numpy(np.stack(photos))
        if self._graphs:
            return self._graphs(copy_async(pixels, self.device))[0]
        features: Tensor = self._backbone(pixels.to(self.device))
        return features
