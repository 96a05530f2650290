"""What every decoder shares: how it sees a photo's cells, and how they reach its words.

Shapes: B photos, K sentences of each (beams, or true captions), T words, N cells, C feature
width, M memory width, E embedding width, H hidden width, V vocabulary.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from swincap.decoders.dropout import Dropout
from swincap.decoders.logit_bias import ClassBias, TagBias
from swincap.features import cells_of, pool
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import PAD

# Bundles and checkpoints hold these parts under other names.
_STORED_NAMES = {
    "global_projection": "gist",
    "logit_bias": "hints",
    "position_embeddings": "places",
    "cross_attention_projection": "seen",
}


class Memory(NamedTuple):
    """What is computed once for a photo, and shared by all its sentences."""

    cells: Tensor  # (B, N, M)
    keys: Tensor  # (B, N, M)
    global_feature: Tensor  # (B, E): added to each word
    logit_bias: Tensor  # (B, V or more), or (B, 0) for a decoder that takes none
    extra: Tensor  # (B, ...): whatever else this kind of decoder needs

    def select(self, photos: Tensor) -> "Memory":
        return Memory(*(part.index_select(0, photos) for part in self))


class Attention(nn.Module):
    """Shapes: B photos, Q queries of each, N cells, H hidden width, M memory width."""

    def __init__(self, spec: DecoderSpec) -> None:
        super().__init__()
        H, M = spec.hidden_size, spec.memory_size
        self.query = nn.Linear(H, M)
        self.key = nn.Linear(M, M, bias=False)
        self.score = nn.Linear(M, 1, bias=False) if spec.attention == "additive" else None
        self.gate = nn.Linear(H, M) if spec.gate else None

    def forward(self, hidden: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """(B, Q, H) and (B, N, M) to weights (B, Q, N), and the gate (B, Q, M) on their result."""
        query = self.query(hidden)
        if self.score is None:
            scores = query @ keys.mT * keys.shape[-1] ** -0.5
        else:
            scores = self.score((query[:, :, None] + keys[:, None]).relu_()).squeeze(-1)
        gate = torch.ones_like(query) if self.gate is None else self.gate(hidden).sigmoid()
        return scores.softmax(-1), gate


class Decoder(nn.Module, ABC):
    """The attended feature reaches the output through linear layers alone.

    So that part of a word's logit is a sum over cells, and `maps` gives each cell's term. What
    reaches the logit through the hidden state is in no map.
    """

    def __init__(self, spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.spec = spec
        E, H, M = spec.embedding_size, spec.hidden_size, spec.memory_size
        self.dropout = Dropout(spec.dropout)
        self.norm = nn.LayerNorm(feature_size)  # encoders differ widely in scale
        self.project = nn.Linear(feature_size, M)
        self.global_projection = nn.Linear(M, E)
        self.embedding = nn.Embedding(vocabulary_size, E)
        nn.init.normal_(self.embedding.weight, std=E**-0.5)
        self.attention = Attention(spec)
        mixed = E if spec.tie_embeddings else H
        self.from_hidden = nn.Linear(H, mixed)
        self.from_context = nn.Linear(M, mixed, bias=False)
        self.untied = None if spec.tie_embeddings else nn.Linear(H, vocabulary_size, bias=False)
        self.word_bias = nn.Parameter(torch.zeros(vocabulary_size))
        self.logit_bias: ClassBias | TagBias | None = None  # `decoder_for` gives a `TagBias`
        if spec.class_hints:
            self.logit_bias = ClassBias(spec, feature_size)
        self.register_state_dict_post_hook(_to_stored)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_from_stored)  # type: ignore[no-untyped-call]

    @property
    def vocabulary_size(self) -> int:
        return len(self.word_bias)

    def memory_of(self, features: Tensor, tags: Tensor | None = None) -> Memory:
        """From (B, N, C) features. `tags` saves running a tagger that has already run."""
        features = features.to(self.norm.weight.dtype)
        projected = nn.functional.gelu(self.project(self.dropout(self.norm(features))))
        cells, pooled = cells_of(projected), pool(projected)
        global_feature, bias = self.global_projection(pooled), cells[:, 0, :0]
        if self.logit_bias:
            bias, topic = self.logit_bias(features, self.embedding.weight, tags)
            global_feature = global_feature + topic
        return Memory(cells, self.attention.key(cells), global_feature, bias, self._prepare(cells))

    def step(self, memory: Memory, state: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Read (B, K) words in a state (B, K, ...).

        Returns logits (B, K, V), the next state, and for `maps` the gated attention (B, K, N + M):
        the weights, then the gate.
        """
        hidden, context, gated_attention, state = self._advance(
            memory, state, self._embed(memory, words)
        )
        logits, bias = self._logits(hidden, context), memory.logit_bias
        if self.logit_bias:
            trust = self.logit_bias.trust(hidden)
            logits = logits.addcmul(trust, bias[:, None, : self.vocabulary_size])
            logits = self.logit_bias.complete(logits, words, bias)
        return logits, state, gated_attention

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
        places = present.flatten().nonzero()[:, 0]  # `index_select` has much the faster gradient
        bias, photos = memory.logit_bias, places // words[0].numel()
        hidden, context, words = (
            each.flatten(0, 2).index_select(0, places) for each in (hidden, context, words)
        )
        logits = self._logits(hidden, context)
        if self.logit_bias:  # one product is far faster than a row of biases for each word
            trust = self.logit_bias.trust(hidden) * nn.functional.one_hot(photos, len(bias))
            logits = logits.addmm(trust, bias[:, : self.vocabulary_size])
            logits = self.logit_bias.complete(logits, words, bias, photos)
        return logits, gated_attention[..., : -self.spec.memory_size]

    def maps(self, memory: Memory, words: Tensor, gated_attention: Tensor) -> tuple[Tensor, Tensor]:
        """For (B, T) words: raw attention, and what each cell added to the logit. (B, T, N)."""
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

    def _logits(self, hidden: Tensor, context: Tensor) -> Tensor:
        mixed = self.from_hidden(self.dropout(hidden)) + self.from_context(self.dropout(context))
        return nn.functional.linear(mixed, self._word_vectors, self.word_bias)


def _to_stored(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: object) -> None:
    _rename(state, prefix, _STORED_NAMES)


def _from_stored(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: object) -> None:
    _rename(state, prefix, {stored: own for own, stored in _STORED_NAMES.items()})


def _rename(state: dict[str, Tensor], prefix: str, names: dict[str, str]) -> None:
    for key in [key for key in state if key.startswith(prefix)]:
        part, dot, rest = key.removeprefix(prefix).partition(".")
        state[prefix + names.get(part, part) + dot + rest] = state.pop(key)
