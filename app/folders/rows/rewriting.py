"""Replacing a file of rows whole, with the new rows in and nothing of people's lost."""

import functools
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from app.folders.rows.corrections import additions, corrected, is_untouched, marks_of
from app.folders.rows.format import Fields, Format
from app.folders.rows.index import Index
from app.folders.run import RunModel
from swincap.system.atomic import copy_access, replacing
from swincap.system.commands import note

_UPDATE = (
    "UPDATE rows SET (length, size, modified, run, model, digest, cell, marks) "
    "= (?, ?, ?, ?, ?, ?, ?, ?) WHERE rowid = ?"
)


class Rewriting:
    def __init__(
        self, file: Path, form: Format, model: RunModel, database: sqlite3.Connection
    ) -> None:
        self._file, self._form, self._model, self._database = file, form, model, database
        self._set_aside = list[bytes]()
        self._updates = list[tuple[object, ...]]()
        self._kept = self._unsure = 0

    def run(self, index: Index, lost: set[int], doubled: set[int]) -> None:
        """The caller commits. Until then the new rows still wait, so a kill loses none."""
        form, execute = self._form, self._database.execute
        with replacing(self._file, alone=True) as stream:
            stream.write(form.head)
            stream.writelines(self._rows(index, lost, doubled))
            has_rows = stream.tell() > len(form.head)
            stream.write(form.tail)
            stream.seek(len(form.head))
            stream.write(form.first_byte * has_rows)
            stream.flush()
            os.fsync(stream.fileno())
            self._save_set_aside()
        self._database.executemany(_UPDATE, self._updates)
        self._database.executemany("DELETE FROM rows WHERE rowid = ?", zip(lost | doubled))
        execute("DELETE FROM waiting")
        if self._kept:
            note(f"Kept what people corrected in {self._kept} rows.")
        if self._unsure:
            note(
                f"Kept the words of {self._unsure} older rows, which people may have corrected. "
                "Delete a row to have it written again, or see --overwrite."
            )

    def _rows(self, index: Index, lost: set[int], doubled: set[int]) -> Iterator[bytes]:
        execute = self._database.execute
        query = "SELECT rowid, place FROM rows WHERE place IN (SELECT place FROM waiting)"
        replaced, renamed = dict(execute(query).fetchall()), self._renamed(lost)
        special, moved = {*replaced, *lost, *doubled}, dict[bytes, tuple[int, bytes]]()
        for row, data in index.rows_in(self._form):
            if row not in special:
                yield data
            elif row in doubled:
                continue
            elif row in replaced:
                yield self._updated(row, replaced[row], (row, data))
            elif row in renamed:
                moved[renamed[row]] = row, data
            elif not is_untouched(self._form.decode(data), self._marks(row)):
                self._set_aside.append(data)
        done = set(replaced.values())
        for place, name in execute("SELECT place, name FROM waiting ORDER BY rowid"):
            if place not in done:
                added = execute("INSERT INTO rows (place, name) VALUES (?, ?)", [place, name])
                yield self._updated(added.lastrowid or 0, place, moved.get(place), is_new=True)
                self._database.execute(_UPDATE, self._updates.pop())

    def _updated(
        self, row: int, place: bytes, old: tuple[int, bytes] | None, *, is_new: bool = False
    ) -> bytes:
        query = "SELECT size, modified, run, fields FROM waiting WHERE place = ?"
        size, modified, run, text = self._database.execute(query, [place]).fetchone()
        marks = marks_of(fields := json.loads(text))
        if old:
            was = self._form.decode(old[1])
            kept = self._corrected(*old, fields, place, (size, modified))
            # A mark that matches no text keeps the field a person's from now on.
            marks |= {name: self._marks(old[0]).get(name, "") for name in kept}
            fields |= additions(was) | {name: was.get(name, "") for name in kept}
            fields["file"] = fields["file"] if is_new else was["file"]
        data = self._form.encode(fields)
        model = self._model.info.name, self._model.info.digest, self._model.info.digest
        self._updates.append((len(data), size, modified, run, *model, json.dumps(marks), row))
        return data

    def _corrected(
        self, row: int, data: bytes, new: Fields, place: bytes, stamp: tuple[int, int]
    ) -> list[str]:
        old, marks = self._form.decode(data), self._marks(row)
        query = "SELECT size, modified, digest FROM rows WHERE rowid = ?"
        *was, digest = self._database.execute(query, [row]).fetchone()
        is_same_model = self._model.wrote(digest)

        @functools.cache
        def default() -> Fields:
            result = is_same_model and self._model.default_caption(Path(os.fsdecode(place)))
            return self._form.fields("", result) if result else {}

        kept = [name for name in corrected(old, marks, new, default) if self._form.has(name)]
        unsure = [name for name in kept if not marks.get(name)]
        # The same model is just as sure of the same picture. If it is not, the picture has changed.
        if (
            unsure
            and not marks
            and is_same_model
            and tuple(was) != stamp
            and _confidence(old) not in (_confidence(new), _confidence(default()))
        ):
            self._set_aside.append(data)
            return []
        self._unsure += bool(unsure)
        self._kept += bool(kept and not unsure)
        return kept

    def _renamed(self, lost: set[int]) -> dict[int, bytes]:
        """The new place of each lost row's photo, where no other has its size and time."""
        if not lost:
            return {}
        execute = self._database.execute
        query = "SELECT size, modified FROM rows WHERE rowid = ?"
        stamps = {row: execute(query, [row]).fetchone() for row in lost}
        query = (
            "SELECT size, modified, place FROM waiting WHERE place NOT IN (SELECT place FROM rows)"
        )
        counts, places = Counter(stamps.values()), dict[tuple[int, int], list[bytes]]()
        for size, modified, place in execute(query):
            if counts[size, modified] == 1:
                places.setdefault((size, modified), []).append(place)
        return {row: places[s][0] for row, s in stamps.items() if len(places.get(s, [])) == 1}

    def _marks(self, row: int) -> dict[str, str]:
        query = "SELECT marks FROM rows WHERE rowid = ?"
        return dict(json.loads(self._database.execute(query, [row]).fetchone()[0]))

    def _save_set_aside(self) -> None:
        if not self._set_aside:
            return
        file = self._file.with_name(f"{self._file.name}.removed")
        with file.open("ab") as stream:
            if not stream.tell():
                copy_access(self._file, file, as_data=True)
                stream.write(b"" if self._form.tail else self._form.head)
            stream.writelines(each[len(self._form.first_byte) :] for each in self._set_aside)
            stream.flush()
            os.fsync(stream.fileno())
        note(f"Moved {len(self._set_aside)} rows that people may have corrected to {file}.")


def _confidence(fields: Fields) -> str:
    return str(fields.get("confidence")).replace(",", ".")
