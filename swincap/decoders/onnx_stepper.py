"""A trained LSTM decoder's step as one ONNX graph, for the CPU.

A step is some fifty operations on a few rows each, so PyTorch spends most of it dispatching them
and rearranging weights. What is left is reading the weights, which int8 makes a quarter the size.
Each row has its own int8 scale, so photos in a batch never affect each other.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from swincap.decoders.decoder import Decoder, Memory
from swincap.decoders.lstm import LstmDecoder
from swincap.runtime.onnx_graph import RUNTIME_OPS, Graph, open_session

_FLOATS = ("cells", "keys", "global_feature", "logit_bias", "state")


class OnnxStepper:
    def __init__(self, decoder: LstmDecoder, *, int8: bool) -> None:
        graph = _Step(decoder, int8)
        self._session = open_session(graph.finish(*graph.step()).SerializeToString())
        self._decoder = decoder
        self.vocabulary_size = decoder.vocabulary_size
        self.start, self.maps = decoder.start, decoder.maps

    def memory_of(self, features: Tensor, tags: Tensor | None = None) -> Memory:
        """Photo by photo: a batch alters the last bits, which rounding to int8 would magnify."""
        each = [None] * len(features) if tags is None else tags.split(1)
        memories = map(self._decoder.memory_of, features.split(1), each)
        return Memory(*map(torch.cat, zip(*memories, strict=True)))

    def step(self, memory: Memory, state: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        given = memory._asdict() | {"state": state.flatten(2)}
        given["logit_bias"] = memory.logit_bias[:, : self.vocabulary_size]
        inputs = {name: given[name].numpy() for name in _FLOATS} | {"words": words.numpy()}
        logits, next_state, gated_attention = map(torch.from_numpy, self._session.run(None, inputs))
        if bias := self._decoder.logit_bias:
            logits = bias.complete(logits, words, memory.logit_bias)
        return logits, next_state.view_as(state), gated_attention


class _Step(Graph):
    """Follows `Decoder.step` and `LstmDecoder`, with the state flattened to (B, K, any)."""

    def __init__(self, decoder: Decoder, int8: bool) -> None:
        super().__init__(None, words="int64", **dict.fromkeys(_FLOATS, "float32"))
        self._spec, self._int8 = decoder.spec, int8
        self._weights = {name: tensor.numpy() for name, tensor in decoder.state_dict().items()}

    def step(self) -> tuple[str, str, str]:
        spec, op = self._spec, self.op
        vectors = self._weights["embedding.weight"] * spec.embedding_size**0.5
        inputs = op("Add", op("Gather", vectors, "words"), op("Unsqueeze", "global_feature", [1]))
        parts = self._split("state", 2 * spec.layers)
        hidden, cells = parts[: spec.layers], parts[spec.layers :]
        if spec.order == "attend-first":
            context, gated_attention = self._attend(hidden[-1])
            inputs = self._join(inputs, context)
        for layer in range(spec.layers):
            hidden[layer], cells[layer] = self._cell(layer, inputs, hidden[layer], cells[layer])
            inputs = hidden[layer]
        if spec.order == "step-first":
            context, gated_attention = self._attend(hidden[-1])
        return self._logits(hidden[-1], context), self._join(*hidden, *cells), gated_attention

    def _cell(self, layer: int, below: str, hidden: str, cell: str) -> tuple[str, str]:
        op = self.op
        matrices, biases = (
            [self._weights[f"lstm.{kind}_{source}_l{layer}"] for source in ("ih", "hh")]
            for kind in ("weight", "bias")
        )
        gates = op(
            "Add", self._product(self._join(below, hidden), np.hstack(matrices)), sum(biases)
        )
        input_gate, forget_gate, candidate, output_gate = map(
            op, ("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"), self._split(gates, 4)
        )
        cell = op("Add", op("Mul", forget_gate, cell), op("Mul", input_gate, candidate))
        return op("Mul", output_gate, op("Tanh", cell)), cell

    def _attend(self, hidden: str) -> tuple[str, str]:
        spec, op, query = self._spec, self.op, self._linear(hidden, "attention.query")
        if spec.attention == "dot":
            scale = spec.memory_size**-0.5
            scores = op("FusedMatMul", query, "keys", transB=1, alpha=scale, domain=RUNTIME_OPS)
        else:
            pairs = op("Add", op("Unsqueeze", query, [2]), op("Unsqueeze", "keys", [1]))
            scores = op("Squeeze", self._linear(op("Relu", pairs), "attention.score"), [-1])
        weights = op("Softmax", scores)
        if spec.gate:
            gate = op("Sigmoid", self._linear(hidden, "attention.gate"))
        else:
            gate = op("Expand", np.float32(1), op("Shape", query))
        return op("Mul", gate, op("MatMul", weights, "cells")), self._join(weights, gate)

    def _logits(self, hidden: str, context: str) -> str:
        op = self.op
        mixed = op(
            "Add", self._linear(hidden, "from_hidden"), self._linear(context, "from_context")
        )
        logits = self._linear(mixed, "embedding" if self._spec.tie_embeddings else "untied")
        logits = op("Add", logits, self._weights["word_bias"])
        if "hints.trust.weight" not in self._weights:
            return logits
        trust = self._linear(hidden, "hints.trust")
        return op("Add", logits, op("Mul", trust, op("Unsqueeze", "logit_bias", [1])))

    def _linear(self, rows: str, name: str) -> str:
        product = self._product(rows, self._weights[f"{name}.weight"])
        bias = self._weights.get(f"{name}.bias")
        return product if bias is None else self.op("Add", product, bias)

    def _product(self, rows: str, matrix: NDArray[np.float32]) -> str:
        return self.int8_by_row(rows, matrix) if self._int8 else self.op("MatMul", rows, matrix.T)

    def _split(self, whole: str, count: int) -> list[str]:
        return self.ops(count, "Split", whole, axis=-1, num_outputs=count)

    def _join(self, *parts: str) -> str:
        return self.op("Concat", *parts, axis=-1)
