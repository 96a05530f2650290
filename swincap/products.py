"""Matrix products for a decoder, with a faster way on a CPU once its weights are final.

A decoding step multiplies a few rows by each matrix. PyTorch rearranges the matrix for every such
product, where ONNX Runtime does so once. They stay in fp32, so rows never affect each other.
"""

import onnxruntime
import torch
from torch import Tensor, nn

from swincap.graphs import Graph, open_session


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    packed: onnxruntime.InferenceSession | None = getattr(weight, "packed", None)
    if packed is None:
        return nn.functional.linear(rows, weight, bias)
    product = torch.from_numpy(packed.run(None, {"rows": rows.detach().numpy()})[0])
    return product if bias is None else product.add_(bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def pack(module: nn.Module) -> None:
    """The module must stay on the CPU, and its weights must not change afterwards."""
    for weight in module.requires_grad_(False).parameters():
        if weight.ndim == 2:
            graph = Graph("rows", "float32")
            model = graph.finish(graph.op("MatMul", "rows", weight.numpy().T))
            weight.packed = open_session(model.SerializeToString())  # type: ignore[attr-defined]
