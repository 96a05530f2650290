"""The first layer of a Transformer's graph, with the pixels' normalisation folded into it."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from swincap.runtime.onnx_graph import Graph
from swincap.specs import Preprocessing


def embed_patches(
    graph: Graph, kernel: NDArray[Any], bias: NDArray[Any], preprocessing: Preprocessing
) -> str:
    """From the input `pixels` to (patches, channels), row by row."""
    op, patch = graph.op, kernel.shape[-1]
    side = preprocessing.size // patch
    mean, std = 255 * np.array([preprocessing.mean, preprocessing.std], np.float32)[..., None]
    kernel = kernel.transpose(2, 3, 1, 0) / std
    rows = op("Reshape", "pixels", [side, patch, side, -1])
    patches = op("Reshape", op("Transpose", rows, perm=[0, 2, 1, 3]), [side**2, -1])
    return op(
        "Gemm",
        op("Cast", patches, to=onnx.TensorProto.FLOAT),
        kernel.reshape(-1, len(bias)),
        bias - (kernel * mean).sum((0, 1, 2)),
    )
