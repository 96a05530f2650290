"""A Swin Transformer written straight into an int8 ONNX graph, from its weights.

A traced Swin spends much of its time moving data. Here the tokens are the rows of one matrix, kept
in the order of the current windows, so a block's shift and partition are one lookup of rows.
Masks and position biases are constants, and the pixels' normalisation is in the first layer.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

from swincap.encoders.families.family import embed_patches
from swincap.runtime.onnx_graph import Graph
from swincap.specs import Preprocessing

Array: TypeAlias = NDArray[Any]

_PATCH = 4
_STAGES = 4
_MOST_WINDOWS_ACROSS = 2  # to go at once: later stages' weights outweigh their tokens
# timm masks by 100, which leaves weights so small that Intel CPUs multiply them in microcode.
_MASK = np.float32(50)


def swin_graph(
    weights: Mapping[str, Array], preprocessing: Preprocessing, *, tanh_gelu: bool = False
) -> onnx.ModelProto:
    """For timm's weights of a Swin whose window is as wide as its last grid."""
    side, window = preprocessing.size // _PATCH, preprocessing.size // 32
    swin = _Swin(weights, window, tanh_gelu)
    tokens, order = swin.embed(preprocessing), np.arange(side * side)
    for stage in range(_STAGES):
        if stage:
            side //= 2
            tokens = swin.merge(tokens, order, side, f"layers.{stage}.downsample")
            order = swin.windows(side, 0)
        block = 0
        while (name := f"layers.{stage}.blocks.{block}") + ".norm1.weight" in weights:
            shift = window // 2 if block % 2 and side > window else 0
            wanted = swin.windows(side, shift)
            tokens, order = (
                swin.block(swin.reorder(tokens, order, wanted), side, shift, name),
                wanted,
            )
            block += 1
    return swin.finish(swin.op("Unsqueeze", swin.norm(tokens, "norm"), [0]))


class _Swin(Graph):
    """Tokens are (count, channels). An order lists the grid's cell that each row holds."""

    def __init__(self, weights: Mapping[str, Array], window: int, tanh_gelu: bool) -> None:
        super().__init__([1, 32 * window, 32 * window, 3], pixels="uint8")
        self._weights, self._window = weights, window
        self._gelu = functools.partial(self.op, "Gelu", approximate="tanh" if tanh_gelu else "none")
        # At the end of stage 3 a few tokens grow 20 times as large as the rest, which one int8
        # scale for them all would round away.
        depth = sum(key.startswith("layers.2.") and key.endswith("fc1.weight") for key in weights)
        last = f"layers.2.blocks.{depth - 1}.mlp"
        self._uneven = {f"{last}.fc1", f"{last}.fc2", "layers.3.downsample.reduction"}

    def windows(self, side: int, shift: int) -> Array:
        cells = np.roll(np.arange(side * side).reshape(side, side), (-shift, -shift), (0, 1))
        count = side // self._window
        return cells.reshape(count, self._window, count, -1).transpose(0, 2, 1, 3).ravel()

    def reorder(self, tokens: str, order: Array, wanted: Array) -> str:
        if np.array_equal(order, wanted):
            return tokens
        return self.op("Gather", tokens, order.argsort()[wanted])

    def embed(self, preprocessing: Preprocessing) -> str:
        tokens = embed_patches(self, *self._layer("patch_embed.proj"), preprocessing)
        return self.norm(tokens, "patch_embed.norm")

    def merge(self, tokens: str, order: Array, side: int, name: str) -> str:
        """Join each 2x2 cells into one of a grid of `side`, in the order of its windows."""
        quads = np.arange(4 * side * side).reshape(side, 2, side, 2).transpose(0, 2, 3, 1)
        wanted = quads.reshape(-1, 4)[self.windows(side, 0)].ravel()
        joined = self.op("Reshape", self.reorder(tokens, order, wanted), [side * side, -1])
        return self._normed_linear(joined, f"{name}.norm", f"{name}.reduction")[0]

    def block(self, tokens: str, side: int, shift: int, name: str) -> str:
        """A large grid goes one row of windows at a time, which stays in a core's own cache."""
        channels, count = len(self._weights[f"{name}.norm1.weight"]), side // self._window
        bias = self._attention_bias(side, shift, name)
        attend = functools.partial(self._attend_and_mix, name, bias.shape[1])
        shape = [self._window**2, channels]
        if count <= _MOST_WINDOWS_ACROSS:
            tokens = attend(self.op("Reshape", tokens, [-1, *shape]), bias)
        else:
            rows = self.op("Reshape", tokens, [count, count, *shape])
            biases = np.split(bias, count) if shift else [bias] * count
            tokens = self.in_turn(attend, rows, biases)
        return self.op("Reshape", tokens, [-1, channels])

    def norm(self, tokens: str, name: str) -> str:
        return self.op("LayerNormalization", tokens, *self._layer(name))

    def _attend_and_mix(self, name: str, heads: int, windows: str, bias: str | Array) -> str:
        projections = self._normed_linear(windows, f"{name}.norm1", f"{name}.attn.qkv", parts=3)
        mixed = self.op("Attention", *projections, bias, q_num_heads=heads, kv_num_heads=heads)
        windows = self.op("Add", windows, *self._linear(mixed, f"{name}.attn.proj"))
        active = self._gelu(*self._normed_linear(windows, f"{name}.norm2", f"{name}.mlp.fc1"))
        return self.op("Add", windows, *self._linear(active, f"{name}.mlp.fc2"))

    def _layer(self, name: str) -> tuple[Array, Array]:
        weight = self._weights[f"{name}.weight"]
        return weight, self._weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))

    def _attention_bias(self, side: int, shift: int, name: str) -> Array:
        """(windows or 1, heads, cells, cells): cells that a shift wrapped together stay apart."""
        table, window = self._weights[f"{name}.attn.relative_position_bias_table"], self._window
        rows, columns = np.divmod(np.arange(window * window), window)
        span = math.isqrt(len(table))
        offsets = (rows[:, None] - rows) * span + columns[:, None] - columns
        bias: Array = table[offsets + len(table) // 2].transpose(2, 0, 1)[None]
        if shift:
            rows, columns = np.divmod(self.windows(side, shift).reshape(-1, window * window), side)
            region = 2 * (rows < shift) + (columns < shift)
            bias = bias - _MASK * (region[:, None, :, None] != region[:, None, None])
        return bias

    def _normed_linear(self, tokens: str, norm: str, name: str, parts: int = 1) -> list[str]:
        """Channels share one int8 scale, so half of each one's gain moves to the weights."""
        (gain, offset), (matrix, bias) = self._layer(norm), self._layer(name)
        kept = np.sqrt(np.abs(gain) + 1e-6)
        normed = self.op("LayerNormalization", tokens, kept, np.zeros_like(kept))
        return self._linear(normed, name, (matrix * (gain / kept), bias + matrix @ offset), parts)

    def _linear(
        self, tokens: str, name: str, folded: tuple[Array, Array] | None = None, parts: int = 1
    ) -> list[str]:
        matrix, bias = folded or self._layer(name)
        if name in self._uneven:
            return [self.op("Add", self.int8_by_row(tokens, matrix), bias)]
        levels, scale, zero = self.ops(3, "DynamicQuantizeLinear", tokens)
        pieces = zip(np.split(matrix, parts), np.split(bias, parts), strict=True)
        return [self.int8_product(levels, scale, zero, *piece) for piece in pieces]
