"""The digest of the pixels that a file decodes to, remembered so that it is decoded only once."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path

import PIL

from swincap.images import Pixels, read_file

_READER = f"1 {PIL.__version__}"  # raise the number when `read_photo` would give other pixels


class Digests:
    """Keyed by the file's bytes, so no edit or rename can meet a stale entry."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "features" / "digests"

    def of(self, path: Path, variant: str, decode: Callable[[bytes], Pixels]) -> str:
        """`variant` names all that `decode` depends on, the file apart."""
        data = read_file(path)
        key = hashlib.sha256(f"{_READER} {variant} ".encode() + data).hexdigest()[:32]
        entry = self._folder / key[:2] / key
        with contextlib.suppress(OSError):
            if len(known := entry.read_bytes()) == len(key) and known.isalnum():
                entry.touch()
                return known.decode()
        digest = digest_of(decode(data))
        with contextlib.suppress(OSError):  # it is only a saving
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.write_text(digest)
        return digest


def digest_of(pixels: Pixels) -> str:
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:32]
