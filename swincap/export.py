"""Export an encoder to ONNX for the CPU: `python -m swincap.export SPEC_JSON TARGET`.

It runs as a process of its own. The exporter patches PyTorch's global state while it traces,
and keeps hundreds of megabytes afterwards, neither of which a running service can afford.
"""

import sys
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from swincap.backbone import load_backbone
from swincap.errors import SwincapError
from swincap.manifest import EncoderSpec


def export(spec: EncoderSpec, target: Path) -> None:
    size = spec.preprocessing.size
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        load_backbone(spec), (example,), input_names=["pixels"], output_names=["features"]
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
