"""What every decoder shares: how it sees a photo's cells, and how they reach its words.

Shapes: B photos, K sentences of each (beams, or true captions), T words, N cells, C feature
width, M memory width, E embedding width, H hidden width, V vocabulary.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from swincap.decoders.attention import Attention
from swincap.decoders.hints import Hints
from swincap.decoders.tag_hints import TagHints
from swincap.features import cells_of, pool
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import PAD


class Memory(NamedTuple):
    """What is computed once for a photo, and shared by all its sentences."""

    cells: Tensor  # (B, N, M)
    keys: Tensor  # (B, N, M)
    global_feature: Tensor  # (B, E): added to each word
    hints: Tensor  # (B, V or more), or (B, 0) for a decoder that takes none
    extra: Tensor  # (B, ...): whatever else this kind of decoder needs

    def select(self, photos: Tensor) -> "Memory":
        return Memory(*(part[photos] for part in self))


class Decoder(nn.Module, ABC):
    """The attended feature reaches the output through linear layers alone.

    So that part of a word's logit is a sum over cells, and `maps` gives each cell's term. What
    reaches the logit through the hidden state is in no map.
    """

    def __init__(self, spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.spec = spec
        E, H, M = spec.embedding_size, spec.hidden_size, spec.memory_size
        self.dropout = nn.Dropout(spec.dropout)
        self.norm = nn.LayerNorm(feature_size)  # encoders differ widely in scale
        self.project = nn.Linear(feature_size, M)
        self.gist = nn.Linear(M, E)  # makes the global feature; bundles store it by this name
        self.embedding = nn.Embedding(vocabulary_size, E)
        nn.init.normal_(self.embedding.weight, std=E**-0.5)
        self.attention = Attention(spec)
        mixed = E if spec.tie_embeddings else H
        self.from_hidden = nn.Linear(H, mixed)
        self.from_context = nn.Linear(M, mixed, bias=False)
        self.untied = None if spec.tie_embeddings else nn.Linear(H, vocabulary_size, bias=False)
        self.word_bias = nn.Parameter(torch.zeros(vocabulary_size))
        self.hints: Hints | TagHints | None = None  # `decoder_for` gives tag hints
        if spec.class_hints:
            self.hints = Hints(spec, feature_size)

    @property
    def vocabulary_size(self) -> int:
        return len(self.word_bias)

    def memory_of(self, features: Tensor, tags: Tensor | None = None) -> Memory:
        """From (B, N, C) features. `tags` saves running a tagger that has already run."""
        features = features.to(self.norm.weight.dtype)
        projected = nn.functional.gelu(self.project(self.dropout(self.norm(features))))
        cells, pooled = cells_of(projected), pool(projected)
        global_feature, hints = self.gist(pooled), cells[:, 0, :0]
        if self.hints:
            hints, topic = self.hints(features, self.embedding.weight, tags)
            global_feature = global_feature + topic
        return Memory(cells, self.attention.key(cells), global_feature, hints, self._prepare(cells))

    def step(self, memory: Memory, state: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Read (B, K) words in a state (B, K, ...).

        Returns logits (B, K, V), the next state, and for `maps` the gated attention (B, K, N + M):
        the weights, then the gate.
        """
        hidden, context, gated_attention, state = self._advance(
            memory, state, self._embed(memory, words)
        )
        return self._logits(hidden, context, words, memory.hints[:, None]), state, gated_attention

    def forward(
        self, memory: Memory, words: Tensor, style: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Read whole sentences, (B, K, T) with PAD after each, as `step` would one by one.

        `style` (B, K, E) is added to each word of its sentence.
        Returns logits (count, V) for the words that are not PAD, and attention (B, K, T, N).
        """
        present = words != PAD
        inputs = self._embed(memory, words.flatten(1)).unflatten(1, words.shape[1:])
        inputs = inputs if style is None else inputs + style[:, :, None]
        hidden, context, gated_attention = self._read(memory, inputs)
        hints = memory.hints[present.nonzero()[:, 0]]
        logits = self._logits(hidden[present], context[present], words[present], hints)
        return logits, gated_attention[..., : -self.spec.memory_size]

    def maps(self, memory: Memory, words: Tensor, gated_attention: Tensor) -> tuple[Tensor, Tensor]:
        """For (B, T) words: plain attention, and what each cell added to the logit. (B, T, N)."""
        attention, gate = gated_attention.tensor_split([-self.spec.memory_size], dim=-1)
        direction = gate * (self._word_vectors[words] @ self.from_context.weight)  # (B, T, M)
        return attention.float(), attention.float() * (direction @ memory.cells.mT)

    @abstractmethod
    def start(self, memory: Memory, beams: int) -> Tensor:
        """The state before the first word."""

    @abstractmethod
    def _prepare(self, cells: Tensor) -> Tensor:
        """`Memory.extra`."""

    @abstractmethod
    def _advance(
        self, memory: Memory, state: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """From (B, K, E): the hidden vector, context, gated attention and next state."""

    @abstractmethod
    def _read(self, memory: Memory, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (B, K, T, E): the hidden vector, context and gated attention at each place."""

    @property
    def _word_vectors(self) -> Tensor:
        return (self.embedding if self.untied is None else self.untied).weight

    def _embed(self, memory: Memory, words: Tensor) -> Tensor:
        scaled = self.embedding(words) * self.spec.embedding_size**0.5
        inputs: Tensor = self.dropout(scaled + memory.global_feature[:, None])
        return inputs

    def _attend(self, memory: Memory, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, ..., H): the context and the gated attention, with the same leading shape."""
        weights, gate = self.attention(hidden.flatten(1, -2), memory.keys)
        context, gated_attention = gate * (weights @ memory.cells), torch.cat([weights, gate], -1)
        return context.unflatten(1, hidden.shape[1:-1]), gated_attention.unflatten(
            1, hidden.shape[1:-1]
        )

    def _logits(self, hidden: Tensor, context: Tensor, words: Tensor, hints: Tensor) -> Tensor:
        mixed = self.from_hidden(self.dropout(hidden)) + self.from_context(self.dropout(context))
        logits = nn.functional.linear(mixed, self._word_vectors, self.word_bias)
        if not self.hints:
            return logits
        logits = logits.addcmul(self.hints.trust(hidden), hints[..., : self.vocabulary_size])
        return self.hints.complete(logits, words, hints)
