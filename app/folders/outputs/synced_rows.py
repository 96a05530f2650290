"""A file of rows that is kept like its folder, and only ever replaced whole.

A hidden SQLite file beside it has each row's length and its photo's stamp, so that no row need be
parsed, and holds new rows until the run ends. It is made again from the rows if it is lost.
"""

import contextlib
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from app.folders.listing import Listing, place_of
from app.folders.outputs.formats import Format
from app.folders.outputs.output import Output, cannot_resume
from swincap.captions.answer import Caption, ModelInfo
from swincap.errors import SwincapError
from swincap.system.atomic import only_writer_of, partial_of
from swincap.system.commands import note

_TABLES = """
    PRAGMA state.auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS state.written (place BLOB, length, size, modified);
    CREATE INDEX IF NOT EXISTS state.by_place ON written (place);
    CREATE TABLE IF NOT EXISTS state.pending (place BLOB UNIQUE, size, modified, digest, row);
    CREATE TABLE IF NOT EXISTS state.facts (signature, digests);
"""
_UNLISTED = "SELECT rowid, place FROM written WHERE place NOT IN (SELECT place FROM photos)"
_SECONDS_BETWEEN_COMMITS = 1.0
_COPIED = 2**20  # bytes at a time


class SyncedRows(Output):
    def __init__(self, file: Path, form: Format, overwrite: bool) -> None:
        self._file, self._form, self._overwrite = file.resolve(), form, overwrite
        self._held = contextlib.ExitStack()
        self._committed = time.monotonic()

    def resume(self, listing: Listing, model: ModelInfo) -> None:
        self._held.enter_context(only_writer_of(self._file))
        self._listing, self._digest, self._database = listing, model.digest, listing.database
        self._attach(self._file.with_name(f".{self._file.name}.sync"))
        self._held.callback(self._database.commit)
        execute = self._database.execute
        if self._overwrite:
            if listing.empty:
                raise SwincapError(f"{listing.empty[0]} has no photos, so its rows would be lost.")
            self._lost = set[int]()
        else:
            self._check_rows()
            unlisted = execute(_UNLISTED).fetchall()
            self._lost = {row for row, place in unlisted if listing.has_lost(place)}
            if unsure := sum(place.startswith(tuple(listing.unsure)) for _, place in unlisted):
                note(f"Keeping {unsure} rows of folders that are empty or cannot be read.")
        listed = "SELECT place, size, modified FROM photos"
        execute(
            f"DELETE FROM pending WHERE digest != ? OR (place, size, modified) NOT IN ({listed})",
            [self._identity],
        )
        for table in ["pending"] if self._overwrite else ["pending", "written"]:
            execute(
                f"DELETE FROM photos WHERE EXISTS (SELECT 1 FROM {table} AS t WHERE "
                "t.place = photos.place AND t.size = photos.size AND t.modified = photos.modified)"
            )
        self._database.commit()

    def write(self, photo: Path, result: Caption) -> bool:
        row = self._form.row(str(photo), result, 1)
        values = place_of(photo), *self._listing.stamp_of(photo), self._identity, row
        self._database.execute("INSERT OR REPLACE INTO pending VALUES (?, ?, ?, ?, ?)", values)
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = time.monotonic()
        return True

    def finish(self) -> None:
        """A kill between the file's replacement and the commit has the next run do it again."""
        execute = self._database.execute
        self._database.commit()
        if not (self._lost or execute("SELECT 1 FROM pending").fetchone()):
            return
        replaced = execute("SELECT rowid FROM written WHERE place IN (SELECT place FROM pending)")
        dropped = self._lost | {row for (row,) in replaced}
        self._replace_file(dropped)
        if self._overwrite:
            execute("DELETE FROM written")
        self._database.executemany("DELETE FROM written WHERE rowid = ?", zip(dropped))
        added = "SELECT place, length(row), size, modified FROM pending ORDER BY rowid"
        execute(f"INSERT INTO written {added}")
        execute("DELETE FROM pending")
        self._record(self._digest)
        if self._lost:
            note(f"Removed {len(self._lost)} rows of photos that are gone.")

    def close(self) -> None:
        self._held.close()

    @property
    def _identity(self) -> str:
        """Of what a pending row was written by, and for."""
        return f"{self._digest} {self._form.head.hex()}"

    def _attach(self, state: Path) -> None:
        try:  # with no locks of SQLite's own, which a network's shares often lack
            self._database.execute("ATTACH ? AS state", [f"{state.as_uri()}?nolock=1"])
            self._database.executescript(_TABLES)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            raise SwincapError(f"{state} is corrupt. Delete it: no row is lost.") from None

    def _check_rows(self) -> None:
        if self._file.exists():
            self._form = self._form.as_begun(self._file)
        known = self._database.execute("SELECT signature, digests FROM facts").fetchone()
        if not known or known[0] != self._signature():
            self._record(digests := self._index_rows())
        else:
            digests = known[1]
        if digests not in ("", self._digest):
            raise cannot_resume(self._file, "it holds another model's captions")

    def _index_rows(self) -> str:
        """A row with no stamp is of its photo as it is, unless that is newer than the file."""
        execute, digests = self._database.execute, set()
        execute("CREATE TABLE earlier (place BLOB UNIQUE, size, modified)")
        execute("INSERT OR IGNORE INTO earlier SELECT place, size, modified FROM written")
        execute("DELETE FROM written")

        def rows(stream: BinaryIO) -> Iterator[tuple[bytes, int]]:
            start = len(self._form.head)
            for photo, digest, end in self._form.read(stream):
                digests.add(digest)
                yield place_of(photo), end - start
                start = end

        if self._file.exists():
            newest = self._file.stat().st_mtime_ns
            execute(
                "INSERT OR IGNORE INTO earlier SELECT place, size, min(modified, ?) FROM photos",
                [newest],
            )
            try:
                with self._file.open("rb") as stream:
                    insert = "INSERT INTO written VALUES (?, ?, -2, -2)"
                    self._database.executemany(insert, rows(stream))
            except ValueError as error:
                self._database.rollback()
                raise cannot_resume(self._file, error) from None
        execute(
            "UPDATE written SET (size, modified) = "
            "(SELECT size, modified FROM earlier WHERE earlier.place = written.place)"
        )
        return " ".join(sorted(digests))

    def _signature(self) -> bytes:
        """Changes when the file does, or the folder from which its relative paths start."""
        status = self._file.stat() if self._file.exists() else None
        stamp = status and (status.st_size, status.st_mtime_ns)
        return os.fsencode(f"{stamp} {os.getcwd()} {self._form.head.hex()}")

    def _record(self, digests: str) -> None:
        self._database.execute("DELETE FROM facts")
        self._database.execute("INSERT INTO facts VALUES (?, ?)", [self._signature(), digests])
        self._database.commit()

    def _replace_file(self, dropped: set[int]) -> None:
        form = self._form
        with partial_of(self._file, alone=True) as partial:
            with partial.open("wb") as new:
                new.write(form.head)
                if self._file.exists():
                    shutil.copymode(self._file, partial)
                    if not self._overwrite:
                        self._copy_rows(new, dropped)
                for (row,) in self._database.execute("SELECT row FROM pending ORDER BY rowid"):
                    new.write(row)
                has_rows = new.tell() > len(form.head)
                new.write(form.tail)
                new.seek(len(form.head))
                new.write(form.first_byte * has_rows)
                new.flush()
                os.fsync(new.fileno())
            partial.replace(self._file)

    def _copy_rows(self, new: BinaryIO, dropped: set[int]) -> None:
        with self._file.open("rb") as old:
            old.seek(len(self._form.head))
            lengths = self._database.execute("SELECT rowid, length FROM written ORDER BY rowid")
            waiting = 0
            for row, length in lengths:
                if row in dropped or waiting > _COPIED:
                    new.write(old.read(waiting))
                    waiting = 0
                if row in dropped:
                    old.seek(length, os.SEEK_CUR)
                else:
                    waiting += length
            new.write(old.read(waiting))
