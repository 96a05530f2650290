"""What generation needs of SmolVLM's language model, whatever runs it.

Shapes: B sequences, N cells, C feature width, V vocabulary.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

# The names of its weights.
CONNECTOR = "model.connector.modality_projection.proj.weight"
LLAMA = "model.text_model."

MAX_POSITIONS = 2560  # the picture's cells, the longest prompt and the longest reply


class Prompt(NamedTuple):
    """A picture, and the tokens after it. The tokens before it are the same in every prompt."""

    features: Tensor  # (N, C)
    tokens: Sequence[int]


class Batch(Protocol):
    """Sequences that are being written together. Its tensors are on the CPU, in fp32."""

    logits: Tensor  # (B, V): of each one's next token

    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Keep these rows alone, in this order, and add a token to each.

        Returns how each of the chosen heads spreads those tokens' attention over the picture:
        (B, heads, N), with rows that sum to 1.
        """


class LanguageModel(Protocol):
    """Safe to use from several threads."""

    def start(self, prompts: Sequence[Prompt], room: int) -> Batch:
        """Read the prompts, and leave room for that many more tokens after each."""
