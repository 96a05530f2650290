"""CUDA graphs: record a function's kernels once for each shape, then launch them all in one call.

On a CPU the same padding runs with no graph, so that all but the recording can be tested there.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., Sequence[Tensor]]
Recording = tuple[list[Tensor], Callable[[], Sequence[Tensor]]]  # the inputs, and what runs on them

_WARM_UPS = 3  # cuBLAS and cuDNN choose kernels and take memory on first use
_CAPTURING = threading.Lock()  # a process may capture one graph at a time


class CudaGraphs:
    """For a function whose tensors all have a row for each photo, and whose rows never mix.

    Batches are padded to a power of two, so that there are few shapes to record.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._recordings: dict[tuple[tuple[int, ...], ...], Recording] = {}
        self._lock = threading.Lock()
        self._pool: Any = None  # shared, since results are copied out before another graph runs

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        count = len(inputs[0])
        shapes = tuple((1 << (count - 1).bit_length(), *each.shape[1:]) for each in inputs)
        with self._lock:
            if shapes not in self._recordings:
                blanks = [each.new_zeros(shape) for each, shape in zip(inputs, shapes, strict=True)]
                self._recordings[shapes] = blanks, self._record(blanks)
            places, run = self._recordings[shapes]
            for place, each in zip(places, inputs, strict=True):
                place[:count] = each
            return [each[:count].clone() for each in run()]

    def _record(self, inputs: list[Tensor]) -> Callable[[], Sequence[Tensor]]:
        if not inputs[0].is_cuda:
            return lambda: self._function(*inputs)
        (side := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UPS):
                self._function(*inputs)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with (
            _CAPTURING,
            torch.cuda.graph(graph, self._pool, side, capture_error_mode="thread_local"),
        ):
            outputs = self._function(*inputs)
        self._pool = graph.pool()

        def run() -> Sequence[Tensor]:
            graph.replay()
            return outputs

        return run


def copy_async(pixels: Tensor, device: torch.device) -> Tensor:
    """Copy from pinned memory, on a stream of its own, while the GPU finishes earlier work."""
    if device.type != "cuda":
        return pixels
    with torch.cuda.stream(side := torch.cuda.Stream(device)):
        sent = pixels.pin_memory().to(device, non_blocking=True)
    torch.cuda.current_stream(device).wait_stream(side)
    sent.record_stream(torch.cuda.current_stream(device))
    return sent
