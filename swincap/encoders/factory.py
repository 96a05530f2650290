"""Open an encoder on the fastest back end that its device has."""

import contextlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from swincap.encoders.onnx_encoder import OnnxEncoder
from swincap.encoders.protocol import Encoder
from swincap.encoders.torch_encoder import TorchEncoder
from swincap.errors import ModelError
from swincap.specs import EncoderSpec
from swincap.system.atomic import partial_of

_EXPORT_VERSION = 3  # raise when swincap.encoders.export would write another graph
_log = logging.getLogger(__name__)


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
    identity = f"{spec.fingerprint}-onnx{_EXPORT_VERSION}"
    graph = cache.absolute() / "encoders" / f"{identity}.onnx"
    if os.path.isfile(graph):
        try:
            return OnnxEncoder(graph, identity, threads)
        except Exception:  # ONNX Runtime's errors share no base class
            _log.warning("The cached export %s does not load, and will be made again.", graph)
    with _scratch_beside(graph) as scratch:
        fresh = scratch / graph.name
        _export(spec, fresh)
        encoder = OnnxEncoder(fresh, identity, threads)
        if scratch.parent == graph.parent:
            with partial_of(graph) as partial:
                shutil.copyfile(fresh, partial).replace(graph)
        return encoder


@contextlib.contextmanager
def _scratch_beside(graph: Path) -> Iterator[Path]:
    try:
        graph.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=graph.parent)
    except OSError:
        _log.warning("Cannot write to %s, so each start exports the encoder again.", graph.parent)
        scratch = tempfile.TemporaryDirectory()
    with scratch as folder:
        yield Path(folder)


def _export(spec: EncoderSpec, target: Path) -> None:
    _log.info("Preparing %s for this CPU. This is done once, in under a minute.", spec.architecture)
    # -P keeps the working folder, and whatever a user has in it, off the import path.
    command = [
        sys.executable,
        "-P",
        "-m",
        "swincap.encoders.export",
        spec.model_dump_json(),
        str(target),
    ]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        _log.debug("The exporter said: %s", done.stderr)
        cause = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise ModelError(f"Cannot prepare the encoder {spec.architecture}. {cause[-1]}")
