"""Write an ONNX graph node by node, and open one to run on the CPU."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

RUNTIME_OPS = "com.microsoft"
_LARGEST_WEIGHT = 64  # without VNNI, larger products overflow their 16-bit sums


class Graph:
    """Values are names: anything else becomes a constant. The outputs are floats."""

    def __init__(self, shape: list[int] | None = None, **inputs: str) -> None:
        """Each input's dtype, and their shape if it is fixed."""
        self._inputs = [_declare(name, dtype, shape) for name, dtype in inputs.items()]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._names = map("value{}".format, itertools.count())

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, outputs: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, names, results, **attributes))
        return results

    def in_turn(self, body: Callable[..., str], *inputs: Any) -> str:
        """Stack what `body` makes of the inputs' first slices, their second slices, and so on."""
        outer = self._nodes, self._constants
        self._nodes, self._constants = [], []
        slices = [next(self._names) for _ in inputs]
        *given, result = (_declare(name, "float32") for name in (*slices, body(*slices)))
        inner = helper.make_graph(self._nodes, result.name, given, [result], self._constants)
        self._nodes, self._constants = outer
        return self.op("Scan", *inputs, body=inner, num_scan_inputs=len(inputs))

    def int8_product(
        self, levels: str, scale: Any, zero: Any, matrix: NDArray[Any], bias: Any = ""
    ) -> str:
        """Of uint8 rows and a float (outputs, inputs) matrix, with a scale for each output."""
        steps = np.abs(matrix).max(1).clip(1e-12) / _LARGEST_WEIGHT
        whole = (matrix.T / steps).round().astype(np.int8)
        inputs = levels, whole, scale, steps, zero, "", bias
        return self.op("MatMulIntegerToFloat", *inputs, domain=RUNTIME_OPS)

    def int8_by_row(self, rows: str, matrix: NDArray[Any], *, signed: bool = True) -> str:
        """The same of float rows, each at its own scale: none affects another, for more passes.

        Rows out of a GELU are not `signed`: they never go below -0.17, which leaves finer steps.
        """
        op, zero = self.op, np.uint8(128 if signed else 16)
        scale = np.float32(1 / (255 - zero))
        least = np.float32(1e-12 if signed else 0.17 / (scale * zero))
        largest = op("Max", op("ReduceMax", op("Abs", rows) if signed else rows, [-1]), least)
        levels = op("QuantizeLinear", op("Div", rows, largest), scale, zero)
        return op("Mul", self.int8_product(levels, scale, zero, matrix), largest)

    def finish(self, *results: str) -> onnx.ModelProto:
        outputs = [_declare(name, "float32") for name in results]
        return helper.make_model(
            helper.make_graph(self._nodes, "swincap", self._inputs, outputs, self._constants),
            ir_version=11,
            opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid(RUNTIME_OPS, 1)],
        )

    def constant(self, value: Any) -> str:
        name = next(self._names)
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _declare(name: str, dtype: str, shape: list[int] | None = None) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def open_session(graph: Path | bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """With one thread, it runs on the caller's own. Several callers may share it."""
    onnxruntime.disable_telemetry_events()  # for a program that imported it before swincap
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # rest between runs
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
