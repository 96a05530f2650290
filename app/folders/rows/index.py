"""The hidden SQLite file beside a file of rows.

For each row it has the length, so that none need be parsed while no one edits the file, and what
the row was written from and as. It also holds new rows until they go into the file. If it is lost
it is made again from the rows, but without knowing which of them people corrected.
"""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from app.folders.listing import Listing, places_of
from app.folders.rows.corrections import additions, marks_of
from app.folders.rows.format import Fields, Format
from app.folders.rows.starting_folder import find_start, holding_most
from app.folders.run import RunModel
from swincap.errors import SwincapError

_FORMAT = 2
# `run` is the model and options that a row is up to date with. Where `size` is NULL the photo's
# stamp is not known, and `modified` is a time after which the photo counts as changed. `cell` is
# the digest in the row, and `digest` is today's for the same model.
_TABLES = f"""
    PRAGMA state.auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS state.rows (
        place BLOB, length, size, modified, run, name BLOB, model, digest, cell, marks
    );
    CREATE INDEX IF NOT EXISTS state.rows_by_place ON rows (place, size, modified, run);
    CREATE TABLE IF NOT EXISTS state.waiting (
        place BLOB UNIQUE, size, modified, run, name BLOB, marks, fields
    );
    CREATE TABLE IF NOT EXISTS state.file (signature, is_exact, start BLOB, start_from_file BLOB);
    PRAGMA state.user_version = {_FORMAT};
"""
_SAMPLE = 200


class Index:
    def __init__(self, file: Path, listing: Listing, model: RunModel, state: Path | None) -> None:
        """With no `state`, it lasts for this run alone."""
        self._file, self._listing, self._database = file, listing, listing.database
        self._model = model
        self.start = os.getcwd()  # of the relative paths
        self.has_relative_paths = False
        self.doubled = set[int]()  # rows that say nothing more than an earlier one of their photo
        self._recorded, self._former = list[str](), ""
        execute = self._database.execute
        try:  # with no locks of SQLite's own, which a network's shares often lack
            execute("ATTACH ? AS state", [f"{state.as_uri()}?nolock=1" if state else ""])
            (version,) = execute("PRAGMA state.user_version").fetchone()
            if version > _FORMAT:
                raise SwincapError(f"A later swincap wrote {state}. Upgrade swincap.")
            if version < _FORMAT:
                self._database.executescript(_TABLES)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            raise SwincapError(f"{state} is corrupt. Delete it: no row is lost.") from None
        self._signature: str | None = None
        self.is_exact = False
        for self._signature, self.is_exact, *starts in execute("SELECT * FROM file").fetchall():
            absolute, relative = map(os.fsdecode, starts)
            self._recorded = [os.path.normpath(file.parent / relative), absolute]

    def is_current(self, form: Format) -> bool:
        return self._signature == self._signature_now(form)

    def read_rows(self, form: Format, run_of: Callable[[Fields], str]) -> None:
        """Follow the file as it is now. `run_of` judges a row of which nothing is known."""
        execute, signature = self._database.execute, self._signature_now(form)
        former_start = self._former_start()
        self._former = former_start
        execute("DELETE FROM state.file")  # which also begins the transaction
        execute("CREATE TEMP TABLE earlier AS SELECT * FROM rows")
        execute("CREATE INDEX earlier_by_name ON earlier (name)")
        execute("CREATE INDEX IF NOT EXISTS state.waiting_by_name ON waiting (name)")
        execute("CREATE TEMP TABLE words (fingerprints)")
        execute("DELETE FROM rows")
        self.is_exact = False
        if self._file.exists():
            with self._file.open("rb") as stream:
                self._insert_rows(form, stream, run_of, former_start)
        execute("DROP TABLE earlier")
        for table in ("written", "pending", "facts"):  # release b6ae1fb's
            execute(f"DROP TABLE IF EXISTS state.{table}")
        self._signature = signature

    def place_rows(self) -> list[tuple[int, bytes]] | None:
        """Returns the rows whose photos are not listed, or None if their paths lead nowhere."""
        execute = self._database.execute
        query = "SELECT rowid, place FROM rows WHERE place NOT IN (SELECT place FROM photos)"
        is_found = self._find_start()
        # A folder may have been moved, or replaced by a link, since the places were noted.
        named = query.replace("rowid, place", "rowid, place, name")
        unlisted = execute(named).fetchall()
        names = (os.path.join(self.start, os.fsdecode(name)) for *_, name in unlisted)
        moved = [
            (place, row)
            for (row, was, name), place in zip(unlisted, places_of(names), strict=True)
            if name and place != was
        ]
        self._database.executemany("UPDATE rows SET place = ? WHERE rowid = ?", moved)
        if execute("SELECT 1 FROM temp.sqlite_master WHERE name = 'words'").fetchone():
            both = "rows JOIN words ON words.rowid = rows.rowid"
            firsts = f"SELECT min(rows.rowid) FROM {both} GROUP BY place, fingerprints"
            rest = execute(f"SELECT rowid FROM rows WHERE name != x'' AND rowid NOT IN ({firsts})")
            self.doubled = {row for (row,) in rest}
            execute("DROP TABLE words")
        if not is_found:
            return None
        return execute(query).fetchall() if moved else [each[:2] for each in unlisted]

    def rows_in(self, form: Format) -> Iterator[tuple[int, bytes]]:
        """Each row's number in the index, and its bytes."""
        if not self._file.exists():
            return
        lengths = self._database.execute("SELECT rowid, length FROM rows ORDER BY rowid")
        if not self.is_exact:
            for (row, _), each in zip(lengths, form.read(self._file), strict=True):
                yield row, each.data
            return
        with self._file.open("rb") as stream:
            stream.seek(len(form.head))
            for row, length in lengths:
                yield row, stream.read(length)

    def expect_change(self) -> None:
        """Commit, such that the next run reads the file again."""
        self._signature = None
        self.record()

    def record(self, form: Format | None = None) -> None:
        """Commit. `form` says that the file has just been written from the index, in that form."""
        if form:
            self._signature, self.is_exact = self._signature_now(form), True
        starts = map(os.fsencode, (self.start, os.path.relpath(self.start, self._file.parent)))
        values = (self._signature, self.is_exact, *starts)
        if self._database.execute("SELECT * FROM file").fetchone() != values:
            self._database.execute("DELETE FROM file")
            self._database.execute("INSERT INTO file VALUES (?, ?, ?, ?)", values)
        self._database.commit()

    def _insert_rows(
        self, form: Format, stream: BinaryIO, run_of: Callable[[Fields], str], former_start: str
    ) -> None:
        """`is_exact` then says whether the file starts with just the bytes of its head and rows."""
        execute, newest = self._database.execute, os.fstat(stream.fileno()).st_mtime_ns
        self.is_exact = stream.read(len(form.head)) == form.head
        for number, (fields, data) in enumerate(form.read(self._file), 1):
            self.is_exact &= stream.read(len(data)) == (data if number > 1 else form.as_first(data))
            name, (model, cell) = os.fsencode(fields["file"]), form.model_of(fields)
            now = marks_of(fields)
            query = "SELECT size, modified, run, marks, digest, cell FROM earlier WHERE name = ?"
            known = execute(query, [name]).fetchone()
            if known and (known[-1] == cell or not _is_digest(cell)):
                size, modified, run, marks, digest, cell = known
            else:
                digest = cell if _is_digest(cell) else ""
                digest = self._model.info.digest if self._model.wrote(digest) else digest
                size, modified, run, marks = None, newest, None, "{}"
                if former_start:
                    place = os.path.normpath(os.path.join(os.fsencode(former_start), name))
                    query = "SELECT size, modified FROM written WHERE place = ? AND size >= 0"
                    size, modified = execute(query, [place]).fetchone() or (size, modified)
            # A run may have been killed after it replaced the file, and before it noted that.
            for (written,) in execute("SELECT marks FROM waiting WHERE name = ?", [name]):
                same = {k: mark for k, mark in json.loads(written).items() if now.get(k) == mark}
                marks = json.dumps(json.loads(marks) | same)
            run = run or run_of(fields)
            values = len(data), size, modified, run, name, model, digest, cell, marks
            execute("INSERT INTO rows VALUES (x'', ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            execute("INSERT INTO words VALUES (?)", [ascii((now, additions(fields)))])

    def _find_start(self) -> bool:
        sample = self._sample()
        if self._former:  # which still has the photos, if the library was copied with its file
            beside = holding_most(sample, [str(self._file.parent)])
            self._recorded += [beside, self._former] if beside else [self._former]
        near = [os.getcwd(), str(self._file.parent), *map(os.fsdecode, self._listing.given)]
        start = find_start(sample, self._recorded, near) if sample else None
        self.has_relative_paths = bool(sample)
        self.start = start or next(iter(self._recorded), os.getcwd())
        self._recorded = [self.start]
        return bool(start or not sample)

    def _sample(self) -> list[tuple[str, int | None]]:
        """Relative paths from all over the file, or else the first of the few that it has."""
        execute = self._database.execute
        (count,) = execute("SELECT coalesce(max(rowid), 0) FROM rows").fetchone()
        spread = ", ".join(map(str, range(1, count + 1, count // _SAMPLE + 1)))
        query = "SELECT name, size FROM rows WHERE name != x'' AND substr(name, 1, 1) != x'2f'"
        rows = execute(f"{query} AND rowid IN ({spread})").fetchall()
        rows = rows or execute(f"{query} LIMIT {_SAMPLE}").fetchall()
        return [(os.fsdecode(name), size) for name, size in rows if not os.path.isabs(name)]

    def _former_start(self) -> str:
        """The folder in which release b6ae1fb last ran, if this is its index."""
        execute = self._database.execute
        if execute("SELECT 1 FROM state.sqlite_master WHERE name = 'facts'").fetchone():
            for (signature,) in execute("SELECT signature FROM facts"):
                if found := re.fullmatch(rb"(?:None|\(.*?\)) (.*) \w*", signature, re.DOTALL):
                    return os.fsdecode(found[1])
        return ""

    def _signature_now(self, form: Format) -> str:
        status = self._file.stat() if self._file.exists() else None
        stamp = status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return f"{stamp} {form.name}"


def _is_digest(text: str) -> bool:
    """A spreadsheet may have saved one as a number, such as 4.73E+11."""
    return bool(re.fullmatch("[0-9a-f]{12}", text))
