"""What every encoder does, and the two that run any of them: in ONNX Runtime and in PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from swincap.images import Pixels
from swincap.runtime.cuda_graphs import CudaGraphs, copy_async
from swincap.runtime.onnx_graph import open_session
from swincap.system.hardware import Backend, precision_on

_WIDEST = 8  # threads on one photo, whose matrices are small
_SWIN_T_PARAMETERS, _SWIN_T_SIZE = 28e6, 224


class Encoder(Protocol):
    """Safe to call from several threads."""

    batch_size: int  # how many photos are worth encoding together
    device: torch.device
    backend: Backend
    identity: str  # equal for two encoders whose features are interchangeable
    parameters: int  # about how many

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        """(B, N, C) features, on `device`. `alone` says that nothing else wants the cores.

        They are the cells of a square grid, row by row. An encoder that pools its cells in a way of
        its own adds that vector as one more row.
        """


class OnnxEncoder:
    """One photo at a time, on the calling thread, or on `threads` for a photo that is alone.

    Dynamic int8 takes its scales over the whole input, so in a batch one user's caption would
    depend on another's photo. Under load, one thread for each photo uses the cores best.
    """

    batch_size = 1
    backend: Backend = "onnx"

    def __init__(self, graph: Path, identity: str, threads: int = 1) -> None:
        self._narrow = open_session(graph)
        self._wide = open_session(graph, min(threads, _WIDEST)) if threads > 1 else self._narrow
        self.device = torch.device("cpu")
        self.parameters = graph.stat().st_size  # a byte each; an fp32 one is four times the work
        self.identity = identity

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        session = self._wide if alone else self._narrow
        features = [session.run(None, {"pixels": pixels[None]})[0] for pixels in photos]
        return torch.from_numpy(np.concatenate(features))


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
        self.parameters = sum(each.numel() for each in backbone.parameters())
        self.identity = identity

    @torch.no_grad()
    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        pixels = torch.from_numpy(np.stack(photos))
        if self._graphs:
            return self._graphs(copy_async(pixels, self.device))[0]
        features: Tensor = self._backbone(pixels.to(self.device))
        return features


def encoding_cost(encoder: Encoder, size: int) -> float:
    """Roughly, in units of one photo through Swin-T: the work grows with weights and pixels."""
    return encoder.parameters / _SWIN_T_PARAMETERS * (size / _SWIN_T_SIZE) ** 2
