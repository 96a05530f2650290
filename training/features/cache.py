"""Each photo's features, computed once and kept on disk."""

import contextlib
import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from swincap.encoders.protocol import Encoder
from swincap.images import ImageSource, Pixels, read_photo
from swincap.system.atomic import partial_of
from training.data.digests import Digests, digest_of
from training.features.augmentation import View, augment

_PLAIN = View()


class FeatureCache:
    """A file is named by the encoder and by the very pixels that it was given.

    So no change to a photo, to the preprocessing or to the encoder can meet a stale one.
    """

    def __init__(self, encoder: Encoder, size: int, cache: Path) -> None:
        self.encoder, self._size = encoder, size
        self._folder, self._digests = cache / "features" / encoder.identity, Digests(cache)

    def add(self, photos: Sequence[Path | Image.Image], view: View = _PLAIN) -> list[Path]:
        """Decode and encode those that are new, and say where each one's features lie."""
        located = [self._locate(photo, view) for photo in photos]
        missing = {path: pixels for path, pixels in located if pixels is not None}
        if missing:
            features = self.encoder(list(missing.values())).half().cpu().numpy()
            for path, grid in zip(missing, features, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(data := io.BytesIO(), grid)
                with partial_of(path) as partial:
                    partial.write_bytes(data.getvalue())
                    partial.replace(path)
        return [path for path, _ in located]

    def read(self, photos: Sequence[Path | Image.Image], view: View = _PLAIN) -> Tensor:
        return read_features(self.add(photos, view))

    def _locate(self, photo: Path | Image.Image, view: View) -> tuple[Path, Pixels | None]:
        """With the pixels, if the features are not there yet."""
        decoded: list[Pixels] = []

        def decode(source: ImageSource) -> Pixels:
            decoded.append(augment(read_photo(source, self._size).pixels, view))
            return decoded[0]

        if isinstance(photo, Path):
            variant = f"{self._size} {tuple(view)}" if view.number else str(self._size)
            digest = self._digests.of(photo, variant, decode)
        else:
            digest = digest_of(decode(photo))
        path = self._folder / digest[:2] / f"{digest}.npy"
        return path, None if _mark_used(path) else decoded[0] if decoded else decode(photo)


def read_features(paths: Sequence[Path]) -> Tensor:
    return torch.from_numpy(np.stack([np.load(path) for path in paths])).float()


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


def _mark_used(path: Path) -> bool:
    """False for a file that is absent, or that a power cut left short."""
    try:
        np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return False
    with contextlib.suppress(OSError):
        os.utime(path)
    return True
