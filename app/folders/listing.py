"""The photos of a run, each once. Kept in a temporary file, since there may be millions."""

import fnmatch
import functools
import io
import os
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from swincap.formats.raw import RAW_SUFFIXES, reads_raw
from swincap.images import SUFFIXES
from swincap.system.atomic import is_partial
from swincap.system.files import read_text, report_skipped, walk

_QUIET = (".xmp", ".txt")  # sidecars, which no one expects to be captioned


class Stamp(NamedTuple):
    """What tells that a file has changed, without reading it."""

    size: int
    modified: int  # in nanoseconds


class Listing:
    def __init__(
        self, paths: Iterable[Path], leave_out: Sequence[Path] = (), exclude: Sequence[str] = ()
    ) -> None:
        """A folder stands for the photos anywhere under it, but for those left out or excluded."""
        self.passed_over = Counter[str]()
        self.folders = list[bytes]()  # the places of those given, and of those linked from them
        self.given = list[bytes]()  # the folders given, with their links not followed
        self.unsure = list[bytes]()  # of folders that may be on a disk that is not there now
        self.empty = list[Path]()  # those given that have no photo
        self.orphans = list[Path]()  # sidecars that name a photo which is gone
        self.partials = list[Path]()  # files that a run was writing, and may have been killed at
        self._leave_out = {place_of(each) for each in leave_out}
        self._names_left_out = {os.path.basename(os.fsdecode(each)) for each in self._leave_out}
        patterns = (each.replace("\\", "/").removeprefix("./").rstrip("/") for each in exclude)
        self._exclude = [re.compile(fnmatch.translate(each), re.IGNORECASE) for each in patterns]
        self._suffixes = SUFFIXES | (RAW_SUFFIXES if reads_raw() else set())
        self.database = sqlite3.connect("", uri=True)
        self.database.execute("CREATE TABLE photos (place BLOB UNIQUE, name BLOB, size, modified)")
        rows = (row for path in paths for row in self._rows(path))
        with self.database:
            self.database.executemany("INSERT OR IGNORE INTO photos VALUES (?, ?, ?, ?)", rows)

    def __len__(self) -> int:
        return int(self.database.execute("SELECT count(*) FROM photos").fetchone()[0])

    def __iter__(self) -> Iterator[Path]:
        rows = self.database.execute("SELECT name FROM photos ORDER BY rowid")
        return (Path(os.fsdecode(name)) for (name,) in rows)

    def stamp_of(self, photo: Path) -> Stamp:
        """From before it was read, so that a change since then shows next time."""
        query = "SELECT size, modified FROM photos WHERE place = ?"
        return Stamp(*self.database.execute(query, [place_of(photo)]).fetchone())

    def remove(self, paths: Iterable[Path | str]) -> None:
        with self.database:
            places = zip(places_of(os.fspath(each) for each in paths))
            self.database.executemany("DELETE FROM photos WHERE place = ?", places)

    def remove_if(self, is_done: Callable[[str, Stamp], bool]) -> None:
        rows = self.database.execute("SELECT rowid, name, size, modified FROM photos")
        done = ([row] for row, name, *stamp in rows if is_done(os.fsdecode(name), Stamp(*stamp)))
        with self.database:
            self.database.executemany("DELETE FROM photos WHERE rowid = ?", done)

    def has_lost(self, place: bytes) -> bool:
        """Of a photo that is not listed: whether it has left a folder that was read in full."""
        return place.startswith(tuple(self.folders)) and not place.startswith(tuple(self.unsure))

    def close(self) -> None:
        self.database.close()

    def _rows(self, path: Path) -> Iterator[tuple[bytes, bytes, int, int]]:
        if not os.path.isdir(path):
            if self._is_excluded(path.name, os.fspath(path)):
                self.passed_over["excluded"] += 1
            else:
                yield place_of(path), os.fsencode(path), *_stamp(path)
            return
        self.given.append(os.fsencode(os.path.abspath(path)))
        found = 0
        for parent, folders, files in walk(path, self._unreadable, self.passed_over, self._hidden):
            place, within = _inside(parent), os.path.relpath(parent, path)
            if not place.startswith(tuple(self.folders)):
                self.folders.append(place)
            if not (folders or files):
                self.unsure.append(place)
            folders[:] = self._wanted(folders, within)
            for file in self._photos_among(self._wanted(files, within)):
                found += 1
                yield place + os.fsencode(file.name), os.fsencode(file.path), *_stamp(file)
        if not found:
            self.unsure.append(_inside(path))
            self.empty.append(path)

    def _wanted(self, entries: list[os.DirEntry[str]], within: str) -> list[os.DirEntry[str]]:
        own = self._names_left_out
        entries = [e for e in entries if e.name not in own or place_of(e) not in self._leave_out]
        if not self._exclude:
            return entries
        kept = [
            each
            for each in entries
            if not self._is_excluded(each.name, each.path, os.path.join(within, each.name))
        ]
        self.passed_over.update(["excluded"] * (len(entries) - len(kept)))
        return kept

    def _photos_among(self, files: list[os.DirEntry[str]]) -> Iterator[os.DirEntry[str]]:
        names = {file.name for file in files}
        for file in files:
            stem, dot, ending = file.name.rpartition(".")
            if (suffix := dot and dot + ending.lower()) in self._suffixes:
                yield file
            elif file.is_symlink() and not os.path.exists(file):
                self.unsure.append(_inside(file.path))
            elif suffix not in _QUIET:
                hint = " (needs swincap[raw])" if suffix in RAW_SUFFIXES else ""
                self.passed_over[(suffix or "with no extension") + hint] += 1
            elif suffix == ".xmp" and stem not in names:
                named = os.path.splitext(stem)[1].lower() in self._suffixes
                if named and not os.path.lexists(file.path[: -len(suffix)]):
                    self.orphans.append(Path(file.path))

    def _is_excluded(self, *names: str) -> bool:
        slashed = [name.replace(os.sep, "/").removeprefix("./") for name in names]
        return any(pattern.match(name) for pattern in self._exclude for name in slashed)

    def _hidden(self, entry: os.DirEntry[str]) -> None:
        if is_partial(entry.name):
            self.partials.append(Path(entry.path))

    def _unreadable(self, error: OSError) -> None:
        report_skipped(error)
        self.unsure.append(_inside(error.filename))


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


def place_of(path: os.PathLike[str] | str) -> bytes:
    """The same for a file from any current folder, and through any link to its folder."""
    return next(places_of([os.fspath(path)]))


def places_of(paths: Iterable[str]) -> Iterator[bytes]:
    """Each folder's links are followed once for all of its files."""
    inside = functools.lru_cache(1024)(_inside)
    for folder, name in map(os.path.split, paths):
        yield inside(folder) + os.fsencode(name)


def _inside(folder: Path | str) -> bytes:
    real = folder if "\0" in os.fspath(folder) else os.path.realpath(folder)
    return os.path.join(os.fsencode(real), b"")


def _stamp(file: Path | os.DirEntry[str]) -> tuple[int, int]:
    try:
        status = file.stat()
    except (OSError, ValueError):  # reading it will say why
        return -1, -1
    return status.st_size, status.st_mtime_ns
