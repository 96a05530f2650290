"""What the search needs of a decoder."""

from typing import Protocol

from torch import Tensor

from swincap.decoders.decoder import Memory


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
