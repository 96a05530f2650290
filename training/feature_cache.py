"""Each photo's features, computed once and kept on disk."""

import hashlib
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from swincap.encoders import Encoder
from swincap.images import Pixels


class FeatureCache:
    """A file is named by the encoder and by the very pixels that it was given.

    So no change to a photo, to the preprocessing or to the encoder can meet a stale one.
    """

    def __init__(self, encoder: Encoder, cache: Path) -> None:
        self.encoder = encoder
        self._folder = cache / "features" / encoder.identity

    def add(self, photos: Sequence[Pixels]) -> list[Path]:
        """Encode those that are new, and say where each one's features lie."""
        paths = [self._path_of(pixels) for pixels in photos]
        missing = {p: pixels for p, pixels in zip(paths, photos, strict=True) if not _whole(p)}
        if missing:
            features = self.encoder(list(missing.values())).half().cpu().numpy()
            for path, grid in zip(missing, features, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = path.with_name(f"{uuid.uuid4().hex}.partial.npy")
                np.save(partial, grid)
                partial.replace(path)
        return paths

    def _path_of(self, pixels: Pixels) -> Path:
        digest = hashlib.sha256(pixels.tobytes()).hexdigest()[:32]
        return self._folder / digest[:2] / f"{digest}.npy"


def read_features(paths: Sequence[Path]) -> Tensor:
    return torch.from_numpy(np.stack([np.load(path) for path in paths])).float()


def _whole(path: Path) -> bool:
    """False for a file that is absent, or that a power cut left short."""
    try:
        np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return False
    return True
