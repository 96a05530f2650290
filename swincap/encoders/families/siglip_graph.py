"""SigLIP written straight into an int8 ONNX graph, from its weights."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

from swincap.encoders.families.family import embed_patches
from swincap.runtime.onnx_graph import Graph
from swincap.specs import Preprocessing

Array: TypeAlias = NDArray[Any]

_EPSILON = 1e-6


def siglip_graph(
    weights: Mapping[str, Array], preprocessing: Preprocessing, heads: int
) -> onnx.ModelProto:
    graph = SiglipGraph(weights, heads, preprocessing.size)
    op, tokens, side = graph.op, graph.tower(preprocessing), graph.side // 2
    quads = op("Reshape", tokens, [side, 2, side, 2, -1])
    cells = op("Reshape", op("ReduceMean", quads, [1, 3]), [1, side * side, -1])
    return graph.finish(op("Concat", cells, graph.attention_pool(tokens), axis=1))


class SiglipGraph(Graph):
    """The image tower's layers, under timm's names. Tokens are (1, count, channels)."""

    def __init__(self, weights: Mapping[str, Array], heads: int, size: int) -> None:
        super().__init__([1, size, size, 3], pixels="uint8")
        self._weights, self._heads = weights, heads
        self.side: int = size // weights["patch_embed.proj.weight"].shape[-1]  # in patches

    def tower(self, preprocessing: Preprocessing) -> str:
        patches = embed_patches(self, *self.layer("patch_embed.proj"), preprocessing)
        return self.norm(self._blocks(self.op("Add", patches, self._weights["pos_embed"])), "norm")

    def _blocks(self, tokens: str) -> str:
        op = self.op
        for index in range(
            sum(bool(re.fullmatch(r"blocks.\d+.norm1.bias", k)) for k in self._weights)
        ):
            name = f"blocks.{index}"
            projections = self._normed_linear(tokens, f"{name}.norm1", f"{name}.attn.qkv", 3)
            mixed = op("Attention", *projections, q_num_heads=self._heads, kv_num_heads=self._heads)
            tokens = op("Add", tokens, *self._int8(mixed, *self.layer(f"{name}.attn.proj")))
            (hidden,) = self._normed_linear(tokens, f"{name}.norm2", f"{name}.mlp.fc1")
            # A few tokens grow far larger than the rest here, so each has a scale of its own.
            matrix, bias = self.layer(f"{name}.mlp.fc2")
            added = self.int8_by_row(op("Gelu", hidden), matrix, signed=False)
            tokens = op("Add", tokens, op("Add", added, bias))
        return tokens

    def attention_pool(self, tokens: str) -> str:
        """The query is a constant, so it folds into the keys' weights, and values come last."""
        op, heads = self.op, self._heads
        (matrix, bias), (pair, pair_bias) = self.layer("attn_pool.q"), self.layer("attn_pool.kv")
        query = (matrix @ self._weights["attn_pool.latent"].ravel() + bias).reshape(heads, 1, -1)
        keys, values = pair.reshape(2, heads, -1, len(bias))
        scorer = (query @ keys)[:, 0] * np.float32(query.shape[-1] ** -0.5)  # (heads, channels)
        weights = op("Softmax", op("Transpose", op("MatMul", tokens, scorer.T), perm=[0, 2, 1]))
        mixes = op("Reshape", op("MatMul", weights, tokens), [heads, 1, -1])
        pooled = op("Reshape", op("MatMul", mixes, values.transpose(0, 2, 1)), [1, 1, -1])
        pooled = self.linear(op("Add", pooled, pair_bias[len(bias) :]), "attn_pool.proj")
        hidden = self.linear(self.norm(pooled, "attn_pool.norm"), "attn_pool.mlp.fc1")
        return op("Add", pooled, self.linear(op("Gelu", hidden), "attn_pool.mlp.fc2"))

    def layer(self, name: str) -> tuple[Array, Array]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def linear(self, tokens: str, name: str) -> str:
        matrix, bias = self.layer(name)
        return self.op("Add", self.op("MatMul", tokens, matrix.T), bias)

    def norm(self, tokens: str, name: str) -> str:
        return self.op("LayerNormalization", tokens, *self.layer(name), epsilon=_EPSILON)

    def _normed_linear(self, tokens: str, norm: str, name: str, parts: int = 1) -> list[str]:
        """Channels share one int8 scale, so half of each one's gain moves to the weights."""
        (gain, offset), (matrix, bias) = self.layer(norm), self.layer(name)
        kept = np.sqrt(np.abs(gain) + 1e-6)
        normed = self.op("LayerNormalization", tokens, kept, np.zeros_like(kept), epsilon=_EPSILON)
        return self._int8(normed, matrix * (gain / kept), bias + matrix @ offset, parts)

    def _int8(self, tokens: str, matrix: Array, bias: Array, parts: int = 1) -> list[str]:
        levels, scale, zero = self.ops(3, "DynamicQuantizeLinear", tokens)
        pieces = zip(np.split(matrix, parts), np.split(bias, parts), strict=True)
        return [self.int8_product(levels, scale, zero, *piece) for piece in pieces]
