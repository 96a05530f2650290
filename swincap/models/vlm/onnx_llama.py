"""The language model's fast path on a CPU: the int8 graph, with caches that it fills in place.

A step's time goes on reading the weights, so a batch's step costs little more than one sequence's.
Shapes are as in `llama_graph`, with T for positions and D for the width of a head.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from swincap.models.vlm.language_model import Prompt
from swincap.models.vlm.llama_graph import cache_names, rotary_angles
from swincap.runtime.onnx_graph import open_session
from swincap.specs import LlamaSpec

Cache: TypeAlias = NDArray[np.float32]  # (2 * layers, B, key-value heads, T, D)

_CHUNK = 256  # tokens of a prompt that are read at once, since attention's memory grows as S * T


class OnnxLlama:
    """`opening` are the tokens before the picture, which are read once for all prompts."""

    def __init__(
        self,
        graph: Path,
        spec: LlamaSpec,
        opening: Sequence[int],
        heads: Sequence[tuple[int, int]],
        feature_size: int,
    ) -> None:
        self._session, self._spec, self._feature_size = open_session(graph), spec, feature_size
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._layers, self._heads = torch.tensor(heads).T
        self._angles = rotary_angles(spec)
        self._opening = self._empty_cache(1, len(opening))
        self.run(self._opening, [opening], [len(opening) - 1])

    def start(self, prompts: Sequence[Prompt], room: int) -> "_Batch":
        first = self._opening.shape[-2]
        lengths = [first + len(features) + len(tokens) for features, tokens in prompts]
        cache = self._empty_cache(len(prompts), max(lengths) + room)
        cache[..., :first, :] = self._opening
        logits = [self._read(cache[:, row : row + 1], each) for row, each in enumerate(prompts)]
        cells = torch.from_numpy(cache[::2, ..., first : first + len(prompts[0].features), :])
        group = self._spec.heads // self._spec.key_value_heads
        keys = cells[self._layers, :, self._heads // group].transpose(0, 1)  # (B, heads, N, D)
        return _Batch(self, cache, lengths, torch.cat(logits), keys)

    def run(
        self,
        cache: Cache,
        tokens: Sequence[Sequence[int]],
        last: Sequence[int],
        features: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The graph's logits and queries. It adds to `cache`."""
        if features is None:
            features = torch.empty(len(tokens), 0, self._feature_size)
        inputs: dict[str, NDArray[Any]] = {
            "features": features.float().contiguous().numpy(),
            "tokens": np.array(tokens, np.int64),
            "last": np.array(last, np.int32),
        }
        binding = self._session.io_binding()
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        for name in self._outputs[:2]:
            binding.bind_output(name)
        for old, new, part in zip(cache_names(self._spec), self._outputs[2:], cache, strict=True):
            place = "cpu", 0, np.float32, part.shape, part.ctypes.data
            binding.bind_input(old, *place)
            binding.bind_output(new, *place)
        self._session.run_with_iobinding(binding)
        logits, queries = (torch.tensor(each.numpy()) for each in binding.get_outputs()[:2])
        return logits, queries

    def attention(self, queries: Tensor, position: int, keys: Tensor) -> Tensor:
        """Of one sequence's newest token, over the picture alone."""
        size, angles = self._spec.head_size, self._angles[position]
        chosen = queries.view(self._spec.layers, -1, size)[self._layers, self._heads]
        x, y = chosen.chunk(2, -1)
        cos, sin = angles.cos(), angles.sin()
        turned = torch.cat([x * cos - y * sin, y * cos + x * sin], -1)
        return ((keys * turned[:, None]).sum(-1) * size**-0.5).softmax(-1)

    def _read(self, cache: Cache, prompt: Prompt) -> Tensor:
        length = self._opening.shape[-2] + len(prompt.features)
        for start in range(0, len(prompt.tokens), _CHUNK):
            length += len(tokens := prompt.tokens[start : start + _CHUNK])
            features = None if start else prompt.features[None]
            logits, _ = self.run(cache, [tokens], [length - 1], features)
        return logits

    def _empty_cache(self, rows: int, positions: int) -> Cache:
        spec = self._spec
        shape = 2 * spec.layers, rows, spec.key_value_heads, positions, spec.head_size
        return np.zeros(shape, np.float32)


class _Batch:
    def __init__(
        self, model: OnnxLlama, cache: Cache, lengths: list[int], logits: Tensor, keys: Tensor
    ) -> None:
        self._model, self._cache, self._lengths, self._keys = model, cache, lengths, keys
        self._slots = list(range(len(lengths)))  # each row's place in the cache
        self.logits = logits

    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        positions, self._keys = [self._lengths[row] for row in rows], self._keys[list(rows)]
        self._slots = self._packed([self._slots[row] for row in rows], positions)
        order = np.argsort(self._slots)
        logits, queries = self._model.run(
            self._cache[:, : len(rows)], [[tokens[i]] for i in order], [positions[i] for i in order]
        )
        self.logits, self._lengths = logits[self._slots], [each + 1 for each in positions]
        each = map(self._model.attention, queries[self._slots], positions, self._keys)
        return torch.stack(list(each))

    def _packed(self, slots: list[int], lengths: list[int]) -> list[int]:
        """The graph reads the first slots, so later ones move to those of finished sequences."""
        free = set(range(len(slots))) - set(slots)
        for row, (slot, length) in enumerate(zip(slots, lengths, strict=True)):
            if slot >= len(slots):
                slots[row] = free.pop()
                for part in self._cache:
                    part[slots[row], :, :length] = part[slot, :, :length]
        return slots
