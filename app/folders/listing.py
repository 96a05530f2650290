"""The photos of a run, each once. Kept in a temporary file, since there may be millions."""

import io
import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from swincap.images import SUFFIXES
from swincap.system.files import files_under, read_text


class Listing:
    def __init__(self, paths: Iterable[Path], leave_out: Path | None = None) -> None:
        """A folder stands for the photos anywhere under it, but for those in `leave_out`."""
        self._table = sqlite3.connect("")
        self._table.execute("CREATE TABLE photos (place BLOB UNIQUE, name BLOB)")
        rows = ((_place(p), os.fsencode(p)) for path in paths for p in _photos(path, leave_out))
        self._table.executemany("INSERT OR IGNORE INTO photos VALUES (?, ?)", rows)

    def __len__(self) -> int:
        return int(self._table.execute("SELECT count(*) FROM photos").fetchone()[0])

    def __iter__(self) -> Iterator[Path]:
        rows = self._table.execute("SELECT name FROM photos ORDER BY rowid")
        return (Path(os.fsdecode(name)) for (name,) in rows)

    def remove(self, paths: Iterable[Path]) -> None:
        self._table.executemany("DELETE FROM photos WHERE place = ?", ((_place(p),) for p in paths))

    def close(self) -> None:
        self._table.close()


def listed_in(file: Path) -> Iterator[Path]:
    """A path a line, perhaps in quotes as Windows copies it. `-` is standard input."""
    lines = (
        map(os.fsdecode, sys.stdin.buffer)
        if file == Path("-")
        else io.StringIO(read_text(file), None)
    )
    for line in lines:
        for name in line.removesuffix("\n").split("\0"):  # as `find -print0` parts them
            if name.strip():
                yield Path(name if os.path.lexists(name) else name.strip().strip('"'))


def _photos(path: Path, leave_out: Path | None) -> Iterable[Path]:
    if not os.path.isdir(path):
        return [path]
    inside = leave_out and _place(leave_out) != _place(path) and _place(leave_out) + os.sep.encode()
    return (
        file
        for file in files_under(path)
        if file.suffix.lower() in SUFFIXES and not (inside and _place(file).startswith(inside))
    )


def _place(path: Path) -> bytes:
    return os.fsencode(os.path.abspath(path))
