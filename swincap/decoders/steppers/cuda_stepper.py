"""An LSTM decoder's step as a CUDA graph."""

from torch import Tensor

from swincap.decoders.decoder import Memory
from swincap.decoders.lstm import LstmDecoder
from swincap.runtime.cuda_graphs import CudaGraphs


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
