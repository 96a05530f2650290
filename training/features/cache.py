"""Each photo's features, computed once and kept on disk."""

import contextlib
import io
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from swincap.encoders.encoder import Encoder
from swincap.images import ImageSource, Pixels, read_photo
from swincap.system.atomic import partial_of
from swincap.system.hardware import precision_on
from training.data.digests import Digests, digest_of
from training.features.augmentation import View, augment

_UNCHANGED = View()
# NumPy parses a header with `ast`, which in Python 3.11 now and then fails on two threads at once.
_LOADING = threading.Lock()


class FeatureCache:
    """A file is named by the encoder and by the very pixels that it was given.

    So no change to a photo, to the preprocessing or to the encoder can meet a stale one.
    """

    def __init__(self, encoder: Encoder, size: int, cache: Path) -> None:
        self.encoder, self._size = encoder, size
        self._folder, self._digests = cache / "features" / encoder.identity, Digests(cache)

    def add(self, photos: Sequence[Path | Image.Image], view: View = _UNCHANGED) -> list[Path]:
        """Decode and encode those that are new, and say where each one's features lie."""
        located = [self._locate(photo, view) for photo in photos]
        missing = {path: pixels for path, pixels in located if pixels is not None}
        if missing:
            features = self.encoder(list(missing.values())).half()
            for path, grid in zip(missing, features, strict=True):
                _save(path, grid)
        return [path for path, _ in located]

    def read(self, photos: Sequence[Path | Image.Image], view: View = _UNCHANGED) -> Tensor:
        return read_features(self.add(photos, view))

    def _locate(self, photo: Path | Image.Image, view: View) -> tuple[Path, Pixels | None]:
        """With the pixels, if the features are not there yet."""
        decoded: list[Pixels] = []

        def decode(source: ImageSource) -> Pixels:
            decoded.append(augment(read_photo(source, self._size).pixels, view))
            return decoded[0]

        if isinstance(photo, Path):
            variant = (
                f"{self._size} {tuple(view)}" if view.number or view.degrade else str(self._size)
            )
            digest = self._digests.of(photo, variant, decode)
        else:
            digest = digest_of(decode(photo))
        if _stored_type(path := _path_of(self._folder, digest)):
            return path, None
        return path, decoded[0] if decoded else decode(photo)


class CachedEncoder:
    """An encoder that shares the cache's files, and gives exactly what the encoder itself would.

    Training keeps features in half precision, which now and then changes a word. So the photos
    that are scored have theirs kept in full.
    """

    def __init__(self, encoder: Encoder, cache: Path) -> None:
        self._encoder, self._folder = encoder, cache / "features" / encoder.identity
        self.batch_size, self.device, self.backend = (
            encoder.batch_size,
            encoder.device,
            encoder.backend,
        )
        self.identity, self.parameters = encoder.identity, encoder.parameters

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        paths = [_path_of(self._folder, digest_of(pixels)) for pixels in photos]
        pairs = zip(paths, photos, strict=True)
        if missing := {path: each for path, each in pairs if _stored_type(path) != "float32"}:
            for path, grid in zip(missing, self._encoder([*missing.values()]), strict=True):
                _save(path, grid.float())
        features = torch.from_numpy(np.stack([_load(path) for path in paths]))
        return features.to(self.device, precision_on(self.device))


def read_features(paths: Sequence[Path]) -> Tensor:
    """Rounded to half precision, so that training is the same however a file was stored."""
    return torch.from_numpy(np.stack([_load(path) for path in paths])).half().float()


def trim_cache(cache: Path, limit: float) -> int:
    """Delete the features unused for longest, down to `limit` bytes. Returns the bytes left."""
    files = []
    for path in (cache / "features").glob("*/*/*"):
        with contextlib.suppress(FileNotFoundError):  # another run may be trimming too
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    total = sum(size for _, size, _ in files)
    for _, size, path in sorted(files):
        if total <= limit:
            break
        path.unlink(missing_ok=True)
        total -= size
    return total


def _path_of(folder: Path, digest: str) -> Path:
    return folder / digest[:2] / f"{digest}.npy"


def _load(path: Path, mmap_mode: Literal["r"] | None = None) -> NDArray[Any]:
    with _LOADING:
        features: NDArray[Any] = np.load(path, mmap_mode)
    return features


def _save(path: Path, features: Tensor) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(data := io.BytesIO(), features.cpu().numpy())
    with partial_of(path) as partial:
        partial.write_bytes(data.getvalue())
        partial.replace(path)


def _stored_type(path: Path) -> str | None:
    """None for a file that is absent, or that a power cut left short. Any other counts as used."""
    try:
        name: str = _load(path, "r").dtype.name
    except (OSError, ValueError, EOFError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return name
