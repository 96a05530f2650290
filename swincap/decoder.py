"""The attention LSTM.

Shapes: B photos, K sentences of each (beams, or true captions), T words, N cells, C feature
width, M memory width, H hidden width, L layers, V vocabulary.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from swincap.attention import Attention
from swincap.manifest import DecoderSpec
from swincap.text import PAD


class Memory(NamedTuple):
    """What is computed once for a photo, and shared by all its sentences."""

    cells: Tensor  # (B, N, M)
    keys: Tensor  # (B, N, M)
    gist: Tensor  # (B, embedding width): the mean feature, ready to add to each word
    start: Tensor  # (B, 2, L, H): the first hidden and cell states


class Decoder(nn.Module):
    """The attended feature reaches the output through linear layers alone.

    So a word's logit is a sum over cells, and `maps` can say what each cell added to it.
    """

    def __init__(self, spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.spec = spec
        E, H, M, L = spec.embedding_size, spec.hidden_size, spec.memory_size, spec.layers
        self.dropout = nn.Dropout(spec.dropout)
        self.norm = nn.LayerNorm(feature_size)  # encoders differ widely in scale
        self.project = nn.Linear(feature_size, M)
        self.initial = nn.Linear(M, 2 * L * H)
        self.gist = nn.Linear(M, E)
        self.embedding = nn.Embedding(vocabulary_size, E)
        nn.init.normal_(self.embedding.weight, std=E**-0.5)
        width = E + M if spec.order == "attend-first" else E
        self.lstm = nn.LSTM(width, H, L, batch_first=True, dropout=spec.dropout if L > 1 else 0)
        self.attention = Attention(spec)
        mixed = E if spec.tie_embeddings else H
        self.from_hidden = nn.Linear(H, mixed)
        self.from_context = nn.Linear(M, mixed, bias=False)
        self.untied = None if spec.tie_embeddings else nn.Linear(H, vocabulary_size, bias=False)
        self.word_bias = nn.Parameter(torch.zeros(vocabulary_size))

    def remember(self, features: Tensor) -> Memory:
        """From (B, N, C) features."""
        features = self.norm(features.to(self.norm.weight.dtype))
        cells = nn.functional.gelu(self.project(self.dropout(features)))
        mean = cells.mean(1)
        start = self.initial(mean).tanh().unflatten(-1, (2, self.spec.layers, -1))
        return Memory(cells, self.attention.key(cells), self.gist(mean), start)

    def step(self, memory: Memory, state: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Read (B, K) words in state (B, K, 2, L, H).

        Returns logits (B, K, V), the next state, and a glance (B, K, N + M) to give to `maps`.
        """
        hidden, context, glance, state = self._advance(memory, state, self._embed(memory, words))
        return self._logits(hidden, context), state, glance

    def forward(self, memory: Memory, words: Tensor) -> tuple[Tensor, Tensor]:
        """Read whole sentences, (B, K, T) with PAD after each, as `step` would one by one.

        Returns logits (count, V) for the words that are not PAD, and attention (B, K, T, N).
        """
        B, K, T = words.shape
        present = words != PAD
        inputs = self._embed(memory, words.flatten(1)).unflatten(1, (K, T))
        state = memory.start[:, None].expand(-1, K, -1, -1, -1)
        if self.spec.order == "step-first":  # attention never feeds the LSTM, so no loop is needed
            hidden = self._run_lstm(inputs, state, present.sum(-1))
            context, glance = self._look(memory, hidden.flatten(1, 2))
            context, glance = context.reshape(B, K, T, -1), glance.reshape(B, K, T, -1)
        else:
            steps = []
            for column in inputs.unbind(2):
                *outputs, state = self._advance(memory, state, column)
                steps.append(outputs)
            hidden, context, glance = (torch.stack(each, 2) for each in zip(*steps, strict=True))
        return self._logits(hidden[present], context[present]), glance[
            ..., : -self.spec.memory_size
        ]

    def maps(self, memory: Memory, words: Tensor, glances: Tensor) -> tuple[Tensor, Tensor]:
        """Plain attention and evidence, (B, T, N) each, for (B, T) words and their glances.

        Evidence is each cell's share of what the photo added to the word's logit. Plain weights
        gather on background cells, so they stand in only where no cell added anything.
        """
        attention, gate = glances.tensor_split([-self.spec.memory_size], dim=-1)
        direction = gate * (self._word_vectors[words] @ self.from_context.weight)  # (B, T, M)
        attention = attention.float()
        added = (attention * (direction @ memory.cells.mT)).relu()
        evidence = torch.where(added.sum(-1, keepdim=True) > 1e-12, added, attention)
        return attention / attention.sum(-1, True), evidence / evidence.sum(-1, True)

    @property
    def _word_vectors(self) -> Tensor:
        return (self.embedding if self.untied is None else self.untied).weight

    def _embed(self, memory: Memory, words: Tensor) -> Tensor:
        scaled = self.embedding(words) * self.spec.embedding_size**0.5
        inputs: Tensor = self.dropout(scaled + memory.gist[:, None])
        return inputs

    def _advance(
        self, memory: Memory, state: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        if self.spec.order == "attend-first":
            context, glance = self._look(memory, state[:, :, 0, -1])
            state = self._step_lstm(torch.cat([inputs, context], -1), state)
        else:
            state = self._step_lstm(inputs, state)
            context, glance = self._look(memory, state[:, :, 0, -1])
        return state[:, :, 0, -1], context, glance, state

    def _look(self, memory: Memory, hidden: Tensor) -> tuple[Tensor, Tensor]:
        weights, gate = self.attention(hidden, memory.keys)
        return gate * (weights @ memory.cells), torch.cat([weights, gate], -1)

    def _step_lstm(self, inputs: Tensor, state: Tensor) -> Tensor:
        """Cell by cell, since for one step nn.LSTM spends longer arranging weights than on them."""
        below, layers = inputs.flatten(0, 1), []
        for before, weights in zip(
            state.flatten(0, 1).unbind(2), self.lstm.all_weights, strict=True
        ):
            after = torch.lstm_cell(below, before.unbind(1), *weights)
            below = self.dropout(after[0])
            layers.append(torch.stack(after, 1))
        return torch.stack(layers, 2).view(state.shape)

    def _run_lstm(self, inputs: Tensor, state: Tensor, lengths: Tensor) -> Tensor:
        B, K, T, _ = inputs.shape
        packed = pack_padded_sequence(
            inputs.flatten(0, 1), lengths.flatten().clamp(min=1).cpu(), True, enforce_sorted=False
        )
        first = state.flatten(0, 1).permute(1, 2, 0, 3).contiguous()  # (2, L, B * K, H)
        outputs, _ = self.lstm(packed, first.unbind())
        return pad_packed_sequence(outputs, True, total_length=T)[0].unflatten(0, (B, K))

    def _logits(self, hidden: Tensor, context: Tensor) -> Tensor:
        mixed = self.from_hidden(self.dropout(hidden)) + self.from_context(self.dropout(context))
        return nn.functional.linear(mixed, self._word_vectors, self.word_bias)
