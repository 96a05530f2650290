"""Export an encoder to ONNX for the CPU: `python -m swincap.encoders.export SPEC_JSON TARGET`."""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from swincap.encoders.backbone import Backbone, load_backbone
from swincap.encoders.encoder import OnnxEncoder
from swincap.errors import ModelError, SwincapError
from swincap.specs import EncoderSpec

# Sound int8 graphs of pretrained encoders reach 0.97 or more. A miswritten one is far below.
_LEAST_COSINE = 0.9


def export(spec: EncoderSpec, target: Path) -> None:
    """An encoder that int8 would spoil is exported in fp32."""
    backbone = load_backbone(spec)
    for write in [_write_int8, _write_fp32] if spec.cpu_precision == "int8" else [_write_fp32]:
        write(backbone, spec, target)
        if (cosine := agreement(backbone, target, spec.preprocessing.size)) >= _LEAST_COSINE:
            return
    target.unlink()
    raise ModelError(f"Its export computes other features than PyTorch (cosine {cosine:.2f}).")


@torch.no_grad()
def agreement(backbone: Backbone, graph: Path, size: int) -> float:
    """The mean cosine between the two sides' features, on a picture with edges and shades."""
    bands = [
        Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 32),
        Image.radial_gradient("L"),
        Image.linear_gradient("L"),
    ]
    pixels = np.array(Image.merge("RGB", bands).resize((size, size)))
    pair = OnnxEncoder(graph, "")([pixels]), backbone(torch.from_numpy(pixels)[None])
    return float(torch.cosine_similarity(pair[0], pair[1], -1).mean())


def _write_int8(backbone: Backbone, spec: EncoderSpec, target: Path) -> None:
    if written := backbone.family.int8_graph(backbone.model, spec):
        onnx.save(written, target)
        return
    graph = _traced(backbone, spec).model_proto
    del graph.graph.value_info[:]  # the exporter's shape notes contradict the quantizer's own
    quantize_dynamic(
        graph,
        target,
        op_types_to_quantize=["MatMul"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,  # without VNNI, full-range products overflow their 16-bit sums
    )


def _write_fp32(backbone: Backbone, spec: EncoderSpec, target: Path) -> None:
    _traced(backbone, spec).save(target, external_data=False)


def _traced(backbone: Backbone, spec: EncoderSpec) -> torch.onnx.ONNXProgram:
    size = spec.preprocessing.size
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        backbone, (example,), input_names=["pixels"], output_names=["features"]
    )
    assert program is not None
    return program


if __name__ == "__main__":
    try:
        export(EncoderSpec.model_validate_json(sys.argv[1]), Path(sys.argv[2]))
    except SwincapError as error:
        sys.exit(str(error))
