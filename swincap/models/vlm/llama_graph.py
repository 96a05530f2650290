"""SmolVLM's language model, a Llama, written from its weights into an int8 ONNX graph.

Run as `python -m swincap.models.vlm.llama_graph WEIGHTS SPEC_JSON TARGET`.

The input of every product is rotated, as `swincap.runtime.rotations` explains. Each row then has
an int8 scale of its own, so no sequence of a batch affects another.

Shapes: B sequences, N cells, S tokens, C feature width, H hidden width, V vocabulary.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

from swincap.encoders.weights import load_weights
from swincap.models.vlm.language_model import CONNECTOR, LLAMA, MAX_POSITIONS
from swincap.runtime.onnx_graph import RUNTIME_OPS, Graph
from swincap.runtime.rotations import hadamard, random_rotation, rotate_blocks
from swincap.specs import LlamaSpec

_BLOCK = 64  # channels that are rotated together, where that cannot be folded into weights


def rotary_angles(spec: LlamaSpec) -> Tensor:
    """(positions, half a head's width): how far each pair of channels turns at each position."""
    rates = spec.rope_theta ** -(torch.arange(0, spec.head_size, 2) / spec.head_size)
    return torch.outer(torch.arange(MAX_POSITIONS), rates)


def cache_names(spec: LlamaSpec) -> list[str]:
    return [f"{kind}{layer}" for layer in range(spec.layers) for kind in ("keys", "values")]


class LlamaGraph(Graph):
    """Reads `features` (B, N, C) and then `tokens` (B, S), after what its caches already hold.

    It gives the next token's logits (B, V), the last token's queries in all layers before their
    rotary embedding (B, layers * H), and the caches. `last` (B,) is the last token's position.
    """

    def __init__(self, weights: Mapping[str, Tensor], spec: LlamaSpec) -> None:
        caches = dict.fromkeys(cache_names(spec), "float32")
        super().__init__(None, features="float32", tokens="int64", last="int32", **caches)
        self._weights, self._spec = weights, spec
        self._hidden_size = len(weights[CONNECTOR])
        self._rotation = random_rotation(self._hidden_size)  # of the residual stream
        angles = rotary_angles(spec)
        self._rotary = [self.constant(each.numpy()) for each in (angles.cos(), angles.sin())]
        self._length = self.op("Add", self.op("ReduceMax", "last", keepdims=0), np.int32(1))

    def write(self) -> onnx.ModelProto:
        op, stream, queries, caches = self.op, self._embed(), [], []
        for layer in range(self._spec.layers):
            stream, query, cache = self._attention(stream, layer)
            stream = self._mlp(stream, layer)
            queries.append(query)
            caches += cache
        last = op("Gather", stream, -1, axis=1)
        logits = self._normed_product(last, "norm", self._weights["lm_head.weight"].float())
        return self.finish(logits, op("Concat", *queries, axis=-1), *caches)

    def _embed(self) -> str:
        op, table = self.op, (self._matrix("embed_tokens") @ self._rotation).half()
        words = op("Cast", op("Gather", table.numpy(), "tokens"), to=onnx.TensorProto.FLOAT)
        cells = self._rotated_product("features", self._weights[CONNECTOR].float())
        return op("Concat", cells, words, axis=1)

    def _attention(self, stream: str, layer: int) -> tuple[str, str, list[str]]:
        op, spec, name = self.op, self._spec, f"layers.{layer}"
        query, key, value, out = (self._matrix(f"{name}.self_attn.{k}_proj") for k in "qkvo")
        value, out = rotate_blocks(value.T, spec.head_size).T, rotate_blocks(out, spec.head_size)
        matrix = torch.cat([query, key, value])
        projections = self._normed_product(stream, f"{name}.input_layernorm", matrix)
        mixed, *cache = self.ops(
            3,
            "GroupQueryAttention",
            *(projections, "", "", f"keys{layer}", f"values{layer}", "last", self._length),
            *self._rotary,
            num_heads=spec.heads,
            kv_num_heads=spec.key_value_heads,
            do_rotary=1,
            domain=RUNTIME_OPS,
        )
        queries = op("Slice", op("Gather", projections, -1, axis=1), [0], [len(query)], [1])
        added = self.int8_by_row(mixed, (self._rotation.T @ out).numpy())
        return op("Add", stream, added), queries, cache

    def _mlp(self, stream: str, layer: int) -> str:
        op, name = self.op, f"layers.{layer}"
        gate, up, down = (self._matrix(f"{name}.mlp.{k}_proj") for k in ("gate", "up", "down"))
        both = self._normed_product(
            stream, f"{name}.post_attention_layernorm", torch.cat([gate, up])
        )
        gates, values = self.ops(2, "Split", both, axis=-1, num_outputs=2)
        hidden = op("Mul", op("Mul", gates, op("Sigmoid", gates)), values)
        return op("Add", stream, self._rotated_product(hidden, down))

    def _normed_product(self, stream: str, norm: str, matrix: Tensor) -> str:
        """An RMS norm with no gain commutes with a rotation, so the gain joins the matrix."""
        ones = np.ones(self._hidden_size, np.float32)
        normed = self.op("RMSNormalization", stream, ones, epsilon=self._spec.norm_epsilon)
        return self.int8_by_row(normed, (matrix * self._matrix(norm) @ self._rotation).numpy())

    def _rotated_product(self, rows: str, matrix: Tensor) -> str:
        """From rows that the graph itself must rotate, into the residual stream."""
        op = self.op
        blocks = op("MatMul", op("Reshape", rows, [-1, _BLOCK]), hadamard(_BLOCK).numpy())
        rotated = op("Reshape", blocks, op("Shape", rows), allowzero=1)
        matrix = self._rotation.T @ rotate_blocks(matrix, _BLOCK)
        return self.int8_by_row(rotated, matrix.numpy())

    def _matrix(self, name: str) -> Tensor:
        return self._weights[f"{LLAMA}{name}.weight"].float()


if __name__ == "__main__":
    graph = LlamaGraph(load_weights(Path(sys.argv[1])), LlamaSpec.model_validate_json(sys.argv[2]))
    onnx.save(graph.write(), sys.argv[3])
