"""Pixels to features, by the fastest way that the device has."""

import contextlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from swincap.errors import ModelError
from swincap.graphs import open_session
from swincap.images import Pixels
from swincap.manifest import EncoderSpec
from swincap.replay import Replay, send_ahead

_EXPORT_VERSION = 3  # raise when swincap.export would write another graph
_WIDEST = 8  # threads on one photo, whose matrices are small
_log = logging.getLogger(__name__)


class Encoder(Protocol):
    """Safe to call from several threads."""

    batch_size: int  # how many photos are worth encoding together
    device: torch.device
    identity: str  # equal for two encoders whose features are interchangeable

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        """(B, N, C) features, on `device`. `alone` says that nothing else wants the cores."""


class OnnxEncoder:
    """One photo at a time, on the calling thread, or on `threads` for a photo that is alone.

    Dynamic int8 takes its scales over the whole input, so in a batch one user's caption would
    depend on another's photo. Under load, one thread for each photo uses the cores best.
    """

    batch_size = 1

    def __init__(self, graph: Path, identity: str, threads: int = 1) -> None:
        self._narrow = open_session(graph)
        self._wide = open_session(graph, min(threads, _WIDEST)) if threads > 1 else self._narrow
        self.device = torch.device("cpu")
        self.identity = identity

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        session = self._wide if alone else self._narrow
        features = [session.run(None, {"pixels": pixels[None]})[0] for pixels in photos]
        return torch.from_numpy(np.concatenate(features))


class TorchEncoder:
    """Batched: in half precision on a GPU, and in fp32 on a CPU."""

    def __init__(
        self, backbone: nn.Module, device: torch.device, identity: str, *, replayed: bool = False
    ) -> None:
        self._backbone = backbone.to(device, precision_on(device)).eval()
        self._replay = Replay(lambda pixels: [self._backbone(pixels)]) if replayed else None
        self.replayed = replayed
        self.batch_size = 64 if device.type == "cuda" else 8
        self.device = device
        self.identity = identity

    @torch.no_grad()
    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        pixels = torch.from_numpy(np.stack(photos))
        if self._replay:
            return self._replay(send_ahead(pixels, self.device))[0]
        features: Tensor = self._backbone(pixels.to(self.device))
        return features


def precision_on(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32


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
        from swincap.backbone import load_backbone

        identity = f"{spec.fingerprint}-torch-{device.type}"
        return TorchEncoder(load_backbone(spec), device, identity, replayed=cuda_graphs)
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
            fresh.replace(graph)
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
    command = [sys.executable, "-P", "-m", "swincap.export", spec.model_dump_json(), str(target)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        _log.debug("The exporter said: %s", done.stderr)
        cause = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise ModelError(f"Cannot prepare the encoder {spec.architecture}. {cause[-1]}")
