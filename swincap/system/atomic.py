"""Write files and folders so that a kill, a full disk or a second writer spoils nothing."""

import contextlib
import ctypes
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from swincap.errors import SwincapError

_AT_FDCWD, _RENAME_EXCHANGE, _RENAME_SWAP = -100, 2, 2
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.(xmp|txt|csv)", re.IGNORECASE)
_ACCESS_LIST = "system.posix_acl_access"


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


def is_partial(name: str) -> bool:
    """Whether `partial_of` gives such a name to a sidecar or a sheet."""
    return bool(_PARTIAL.fullmatch(name))


@contextlib.contextmanager
def replacing(target: Path, *, like: Path | None = None, alone: bool = False) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. It keeps its owner, permissions and attributes.

    A new file takes the owner and the readers of `like`.
    """
    exists = target.exists()
    with partial_of(target, alone=alone) as partial:
        partial.unlink(missing_ok=True)
        mode = 0o600 if exists or like else 0o666  # no one else may open it before it is given away
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if exists:
                with contextlib.suppress(OSError):  # some file systems have no attributes
                    shutil.copystat(target, partial)
                    os.utime(partial)
                copy_access(target, partial)
            elif like:
                copy_access(like, partial, as_data=True)
            yield stream
            if exists:  # it may hold people's work, which a power cut must not take
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(target)


def copy_access(source: Path, target: Path, *, as_data: bool = False) -> None:
    """The owner, group, access list and mode, as far as this user and the file system allow.

    With `as_data`, no one may run the target, and its owner may write to it.
    """
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    mode = mode & 0o666 | 0o600 if as_data else mode
    for owner in (-1, status.st_uid):  # root alone may give a file to another user
        with contextlib.suppress(OSError, AttributeError):  # Windows has no chown
            os.chown(target, owner, status.st_gid)
    with contextlib.suppress(OSError, AttributeError):  # the list that its folder handed down
        os.removexattr(target, _ACCESS_LIST)
    if target.stat().st_gid != status.st_gid:  # another group gets no more than everyone does
        mode &= ~0o070 | mode << 3 & 0o070
    else:
        with contextlib.suppress(OSError, AttributeError):
            os.setxattr(target, _ACCESS_LIST, os.getxattr(source, _ACCESS_LIST))
    with contextlib.suppress(OSError):
        os.chmod(target, mode)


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
