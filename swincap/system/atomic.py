"""Write files and folders so that a kill, a full disk or a second writer spoils nothing."""

import contextlib
import ctypes
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from swincap.errors import SwincapError

_AT_FDCWD, _RENAME_EXCHANGE, _RENAME_SWAP = -100, 2, 2


@contextlib.contextmanager
def only_writer_of(target: Path) -> Iterator[None]:
    """The system lets go of the lock when its process dies, so a kill leaves none held."""
    place = target.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(place.with_name(f".{place.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SwincapError(f"Another swincap is writing {target}. Wait for it to end.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


@contextlib.contextmanager
def partial_of(target: Path, *, alone: bool = False) -> Iterator[Path]:
    """A hidden name beside `target`, to write and then rename. Whatever is left there is removed.

    It is in no temporary folder, since on Windows a file would keep that one's private rights.
    A writer that is `alone` always takes the same name, and so replaces what a kill left.
    """
    partial = target.with_name(
        f".{target.stem + '.new' if alone else uuid.uuid4().hex}{target.suffix}"
    )
    try:
        yield partial
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def replace_folder(staging: Path, target: Path) -> None:
    """At no moment is neither there. The old folder is left at `staging`, for the caller."""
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
