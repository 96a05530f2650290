"""What runs a decoder one word at a time: PyTorch itself, ONNX Runtime or a CUDA graph."""

import copy
from typing import Protocol

import torch
from torch import Tensor

from swincap.decoders.decoder import Decoder, Memory
from swincap.decoders.lstm import LstmDecoder
from swincap.decoders.onnx_stepper import OnnxStepper
from swincap.runtime.cuda_graphs import CudaGraphs
from swincap.system.hardware import Backend, precision_on


class Stepper(Protocol):
    """`Decoder` describes the methods, and is itself the eager stepper."""

    @property
    def vocabulary_size(self) -> int: ...

    def memory_of(self, features: Tensor, tags: Tensor | None = None) -> Memory: ...

    def start(self, memory: Memory, beams: int) -> Tensor: ...

    def step(
        self, memory: Memory, state: Tensor, words: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]: ...

    def maps(
        self, memory: Memory, words: Tensor, gated_attention: Tensor
    ) -> tuple[Tensor, Tensor]: ...


class CudaGraphStepper:
    def __init__(self, decoder: LstmDecoder) -> None:
        self._graphs = CudaGraphs(
            lambda state, words, *memory: decoder.step(Memory(*memory), state, words)
        )
        self.vocabulary_size = decoder.vocabulary_size
        self.memory_of, self.start, self.maps = decoder.memory_of, decoder.start, decoder.maps

    def step(self, memory: Memory, state: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, state, gated_attention = self._graphs(state, words, *memory)
        return logits, state, gated_attention


def open_stepper(
    decoder: Decoder, device: torch.device, backend: Backend, *, int8: bool
) -> Stepper:
    """Runs a copy, so the decoder stays as it is, and later changes to it have no effect."""
    own = copy.deepcopy(decoder).to(device, precision_on(device)).requires_grad_(False).eval()
    if backend == "eager" or not isinstance(own, LstmDecoder):
        return own  # a Transformer's state has another shape at every word, which no graph fits
    return OnnxStepper(own, int8=int8) if backend == "onnx" else CudaGraphStepper(own)
