"""Open an encoder on the fastest back end that its device has."""

import functools
from pathlib import Path

import torch

from swincap.encoders.encoder import Encoder, OnnxEncoder, TorchEncoder
from swincap.runtime.exports import open_export, run_exporter
from swincap.specs import EncoderSpec
from swincap.system.hardware import has_amx

_EXPORT_VERSION = 3  # raise when swincap.encoders.export would write another graph


def open_encoder(
    spec: EncoderSpec,
    device: torch.device,
    cache: Path,
    *,
    reference: bool = False,
    cuda_graphs: bool = False,
    threads: int = 1,
) -> Encoder:
    """`reference` asks for eager PyTorch even on a CPU, to measure the fast path against."""
    if device.type == "cuda" or reference:
        from swincap.encoders.backbone import load_backbone

        identity = f"{spec.fingerprint}-torch-{device.type}"
        return TorchEncoder(load_backbone(spec), device, identity, cuda_graphs=cuda_graphs)
    if spec.family == "smolvlm" and spec.cpu_precision == "int8" and has_amx():
        from swincap.encoders.amx_encoder import AmxEncoder
        from swincap.encoders.backbone import load_backbone

        return AmxEncoder(load_backbone(spec), f"{spec.fingerprint}-amx")
    identity = f"{spec.graph_name}-onnx{_EXPORT_VERSION}"
    return open_export(
        cache.absolute() / "encoders" / f"{identity}.onnx",
        functools.partial(_export, spec),
        lambda graph: OnnxEncoder(graph, identity, threads),
    )


def _export(spec: EncoderSpec, target: Path) -> None:
    subject = f"the encoder {spec.architecture}"
    run_exporter("swincap.encoders.export", subject, spec.model_dump_json(), str(target))
