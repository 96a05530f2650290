"""Put a finished folder in the place of another, with no moment at which neither is there."""

import ctypes
import os
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE, _RENAME_SWAP = -100, 2, 2


def replace_folder(staging: Path, target: Path) -> None:
    """Whatever is left at `staging` is the old folder, for the caller to remove."""
    for path in staging.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    if not target.exists():
        staging.rename(target)
    elif not _exchange(os.fsencode(staging), os.fsencode(target)):
        previous = target.rename(staging.with_name(f"{staging.name}.previous"))
        try:
            staging.rename(target)
        finally:
            previous.rename(staging if target.exists() else target)


def _exchange(one: bytes, other: bytes) -> bool:
    """False where it cannot be done: on Windows, and on file systems such as NFS."""
    libc = ctypes.CDLL(None) if os.name == "posix" else None
    if linux := getattr(libc, "renameat2", None):
        return not linux(_AT_FDCWD, one, _AT_FDCWD, other, _RENAME_EXCHANGE)
    if macos := getattr(libc, "renamex_np", None):
        return not macos(one, other, _RENAME_SWAP)
    return False
