"""Export an encoder to ONNX for the CPU: `python -m swincap.export SPEC_JSON TARGET`.

It runs as a process of its own. The exporter patches PyTorch's global state while it traces,
and keeps hundreds of megabytes afterwards, neither of which a running service can afford.
"""

import sys
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from swincap.backbone import has_whole_windows, load_backbone
from swincap.errors import SwincapError
from swincap.manifest import EncoderSpec
from swincap.swin_graph import swin_graph


def export(spec: EncoderSpec, target: Path) -> None:
    size, backbone = spec.preprocessing.size, load_backbone(spec)
    if spec.cpu_precision == "int8" and has_whole_windows(spec.architecture, size):
        weights = {name: tensor.numpy() for name, tensor in backbone.model.state_dict().items()}
        onnx.save(swin_graph(weights, spec.preprocessing), target)
        return
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        backbone, (example,), input_names=["pixels"], output_names=["features"]
    )
    assert program is not None
    if spec.cpu_precision == "fp32":
        program.save(target, external_data=False)
        return
    graph = program.model_proto
    del graph.graph.value_info[:]  # the exporter's shape notes contradict the quantizer's own
    quantize_dynamic(
        graph,
        target,
        op_types_to_quantize=["MatMul"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,  # without VNNI, full-range products overflow their 16-bit sums
    )


if __name__ == "__main__":
    try:
        export(EncoderSpec.model_validate_json(sys.argv[1]), Path(sys.argv[2]))
    except SwincapError as error:
        sys.exit(str(error))
