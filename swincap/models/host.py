"""Where models run: the device, the cache folder, and the encoders that models share."""

import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import torch

from swincap.encoders.encoder import Encoder
from swincap.encoders.factory import open_encoder
from swincap.specs import EncoderSpec


@dataclass(frozen=True)
class Host:
    """Several threads may open models on one. A slow encoder holds up only those that need it."""

    device: torch.device
    cache: Path
    banned_words: str | Iterable[str] = ()
    reference: bool = False  # eager PyTorch even on a CPU, to measure the fast path against
    cuda_graphs: bool = False
    threads: int = 1  # for a photo that finds the service idle
    _encoders: weakref.WeakValueDictionary[str, Encoder] = field(
        default_factory=weakref.WeakValueDictionary
    )
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def encoder(self, spec: EncoderSpec) -> Encoder:
        is_eager = self.reference or self.device.type == "cuda"
        key = spec.fingerprint if is_eager else spec.graph_name
        with self._locks.setdefault(key, threading.Lock()):
            encoder = self._encoders.get(key) or open_encoder(
                spec,
                self.device,
                self.cache,
                reference=self.reference,
                cuda_graphs=self.cuda_graphs,
                threads=self.threads,
            )
            self._encoders[key] = encoder
            return encoder
