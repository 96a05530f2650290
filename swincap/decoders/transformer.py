"""The Transformer decoder. `decoder` has the shapes.

Its state is (B, K, layers, words so far, 2 * H): each layer's keys and values. It ends in the same
attention over cells as the LSTM, and its maps show that last attention alone.
"""

import torch
from torch import Tensor, nn

from swincap.decoders.decoder import Decoder, Memory
from swincap.specs import MAX_LENGTH, DecoderSpec

_HEAD_WIDTH = 64


class TransformerDecoder(Decoder):
    def __init__(self, spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(spec, feature_size, vocabulary_size)
        H = spec.hidden_size
        self.widen = nn.Linear(spec.embedding_size, H)
        self.position_embeddings = nn.Parameter(0.3 * torch.randn(MAX_LENGTH + 1, H))
        self.cross_attention_projection = nn.Linear(spec.memory_size, spec.layers * 2 * H)
        self.blocks = nn.ModuleList(_Block(H, spec.dropout / 2) for _ in range(spec.layers))
        self.last_norm = nn.LayerNorm(H)

    def start(self, memory: Memory, beams: int) -> Tensor:
        B, _, layers, width = memory.extra.shape
        return memory.extra.new_zeros(B, beams, layers, 0, width)

    def _prepare(self, cells: Tensor) -> Tensor:
        """(B, N, layers, 2 * H): the cells' keys and values for each layer."""
        cells_keys_values: Tensor = self.cross_attention_projection(cells).unflatten(
            -1, (self.spec.layers, -1)
        )
        return cells_keys_values

    def _advance(
        self, memory: Memory, state: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        hidden, state = self._extend(memory, state, inputs[:, :, None])
        return hidden[:, :, 0], *self._attend(memory, hidden[:, :, 0]), state

    def _read(self, memory: Memory, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden, _ = self._extend(memory, self.start(memory, inputs.shape[1]), inputs)
        return hidden, *self._attend(memory, hidden)

    def _extend(self, memory: Memory, state: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        done, pasts = state.shape[3], []
        stream = self.widen(inputs) + self.position_embeddings[done : done + inputs.shape[2]]
        for block, past, cells_keys_values in zip(
            self.blocks, state.unbind(2), memory.extra.unbind(2), strict=True
        ):
            stream, past = block(stream, past, cells_keys_values)
            pasts.append(past)
        return self.last_norm(stream), torch.stack(pasts, 2)


class _Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.heads = width // _HEAD_WIDTH if width % _HEAD_WIDTH == 0 else 1
        self.dropout = nn.Dropout(dropout)
        self.to_words = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.to_cells = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.from_words, self.from_cells = nn.Linear(width, width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, stream: Tensor, past: Tensor, cells_keys_values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Takes either whole sentences and no past, or one more word of each."""
        queries, new = self.to_words(stream).tensor_split([stream.shape[-1]], -1)
        past = torch.cat([past, new], 2)
        words = self._attend(queries.flatten(0, 1), past.flatten(0, 1), stream.shape[2] > 1)
        stream = stream + self.dropout(self.from_words(words)).view(stream.shape)
        cells = self._attend(self.to_cells(stream).flatten(1, 2), cells_keys_values, False)
        stream = stream + self.dropout(self.from_cells(cells)).view(stream.shape)
        return stream + self.dropout(self.feed(stream)), past

    def _attend(self, queries: Tensor, keys_and_values: Tensor, causal: bool) -> Tensor:
        query, key, value = (
            each.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for each in (queries, *keys_and_values.chunk(2, -1))
        )
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
        return mixed.transpose(1, 2).flatten(2)
