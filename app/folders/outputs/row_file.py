"""A file with a row for each photo, which later runs resume or keep like its folders.

Rows are added to it as they come. But a run that syncs, or that writes rows again for other
options, lets them wait in the index, and replaces the file whole at its end.
"""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import BinaryIO

from app.folders.listing import Listing, place_of
from app.folders.outputs.output import Output, cannot_resume
from app.folders.rows.corrections import marks_of, words_of
from app.folders.rows.format import Fields, Format
from app.folders.rows.index import Index
from app.folders.rows.rewriting import Rewriting
from app.folders.run import RunModel, RunOptions
from swincap.captions.answer import Caption
from swincap.errors import SwincapError
from swincap.system.atomic import copy_access, only_writer_of, partial_of
from swincap.system.commands import note
from swincap.text.bans import Bans

_SECONDS_BETWEEN_COMMITS = 1.0
_OUTDATED = "outdated"  # the run of a row that is known only not to fit the options


class RowFile(Output):
    def __init__(
        self, file: Path, form: Format, options: RunOptions, *, overwrite: bool, sync: bool
    ) -> None:
        self._file, self._form, self._options = file.resolve(), form, options
        self._overwrite, self._sync = overwrite, sync
        self.state = self._file.with_name(f".{self._file.name}.sync")
        self._stream: BinaryIO | None = None
        self._held = contextlib.ExitStack()
        self._committed = time.monotonic()
        self._lost, self._here = set[int](), os.getcwd()

    def resume(self, listing: Listing, model: RunModel) -> None:
        self._listing, self._model, self._database = listing, model, listing.database
        self._run = f"{self._form.name} {self._options.key(model.info.digest)}"
        self._bans = Bans(self._options.banned_words, model.info.language)
        if self._sync and self._overwrite and listing.empty:
            raise SwincapError(f"{listing.empty[0]} has no photos, so its rows would be lost.")
        self._open_index()
        self._held.callback(self._database.commit)
        execute = self._database.execute
        listed = "SELECT place, size, modified FROM photos"
        execute(
            f"DELETE FROM waiting WHERE run != ? OR (place, size, modified) NOT IN ({listed})",
            [self._run],
        )
        if not self._overwrite:
            self._skip_done()
        outdated = "SELECT 1 FROM photos WHERE place IN (SELECT place FROM rows)"
        if self._sync or (not self._overwrite and execute(outdated).fetchone()):
            execute("DELETE FROM photos WHERE place IN (SELECT place FROM waiting)")
            self._database.commit()
        else:
            self._start_adding()

    def write(self, photo: Path, result: Caption) -> bool:
        place, form = place_of(photo), self._form
        fields = form.fields(self._name_of(photo, place), result)
        name, marks = os.fsencode(fields["file"]), json.dumps(marks_of(fields))
        facts = place, *self._listing.stamp_of(photo), self._run, name, marks
        if self._stream:
            data, info = form.encode(fields), self._model.info
            is_first = self._stream.tell() == len(form.head)
            self._stream.write(form.as_first(data) if is_first else data)
            self._stream.flush()
            self._database.execute(
                "INSERT INTO rows (place, size, modified, run, name, marks, model, digest, cell) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [*facts, info.name, info.digest, info.digest],
            )
        else:
            insert = "INSERT OR REPLACE INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?)"
            self._database.execute(insert, [*facts, json.dumps(fields)])
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = time.monotonic()
        return True

    def finish(self) -> None:
        self._database.commit()
        if self._stream:
            return
        if not (self._overwrite or self._index.is_current(self._form)):  # edited during the run
            self._read_file()
        doubled = self._index.doubled if self._sync else set()
        if self._lost or doubled or self._database.execute("SELECT 1 FROM waiting").fetchone():
            self._rewrite(self._lost, doubled)
        if self._lost:
            note(f"Removed {len(self._lost)} rows of photos that are gone.")

    def close(self) -> None:
        with self._held:
            self._stop_adding()

    def _stop_adding(self) -> None:
        if stream := self._stream:
            self._stream = None
            with stream:
                stream.write(self._form.tail)

    def _open_index(self) -> None:
        try:
            self._held.enter_context(only_writer_of(self._file))
            with partial_of(self._file, alone=True):  # which removes what a kill left
                pass
        except PermissionError:  # rows can still be added where the folder cannot be written to
            if self._sync:
                raise
        is_new = not self.state.exists()
        is_kept = os.access(self._file.parent, os.W_OK) and (
            is_new or os.access(self.state, os.W_OK)
        )
        state = self.state if is_kept or self._sync else None
        self._index = Index(self._file, self._listing, self._model, state)
        if state and self._file.exists():
            copy_access(self._file, state, as_data=True)
        try:
            if not self._overwrite:
                self._read_file()
        except SwincapError:
            if is_new:
                self.state.unlink(missing_ok=True)
            raise

    def _read_file(self) -> None:
        index, listing = self._index, self._listing
        try:
            if self._file.exists():
                self._form = self._form.as_begun(self._file)
            if not index.is_current(self._form):
                index.read_rows(self._form, self._run_of)
            self._check_models()
            if (unlisted := index.place_rows()) is None and self._sync:
                raise ValueError(
                    "most of its paths lead to no photo, from here or from its own folder. "
                    "Run from the folder at which they start"
                )
            index.record()
        except (ValueError, SwincapError) as error:
            raise cannot_resume(self._file, error) from None
        finally:
            self._database.rollback()  # of an index half made
        if missing := self._form.lacks():
            note(f"{self._file} has no column for {' or '.join(missing)}. See --overwrite.")
        if self._sync and unlisted is not None:
            self._lost = {row for row, place in unlisted if listing.has_lost(place)}
            if unsure := sum(place.startswith(tuple(listing.unsure)) for _, place in unlisted):
                note(f"Keeping {unsure} rows of folders that are empty or cannot be read.")

    def _check_models(self) -> None:
        """Built-in models are replaced under their names, so a sync takes any version of one."""
        info = self._model.info
        query = "SELECT DISTINCT model, digest FROM rows WHERE digest != ?"
        for name, digest in self._database.execute(query, [info.digest]).fetchall():
            if not digest and name in ("", info.name):
                continue
            if name != info.name:
                raise ValueError("it holds another model's captions")
            if not self._sync:
                raise ValueError(f"it is from another version of {name}, which needs --sync")

    def _run_of(self, fields: Fields) -> str:
        """A row whose options are not known is up to date, unless it shows that it is not."""
        caption, tags = words_of(fields, "caption"), words_of(fields, "tags")
        count, asked = len(tags.split(", ")) if tags else 0, self._options.tags
        has_other_tags = asked and self._form.has("tags") and not 0 < count <= asked
        is_banned = any(map(self._bans.forbid, [caption, *tags.split(", ")]))
        return _OUTDATED if has_other_tags or is_banned else self._run

    def _skip_done(self) -> None:
        """Without --sync, a photo that has changed keeps its row."""
        execute = self._database.execute
        same = "rows.place = photos.place AND run = :run"
        if self._sync:
            same += " AND rows.size = photos.size AND rows.modified = photos.modified"
        skip = f"DELETE FROM photos WHERE EXISTS (SELECT 1 FROM rows WHERE {same})"
        execute(skip, {"run": self._run})
        stamp = "SELECT size, modified FROM photos WHERE photos.place = rows.place"
        if execute(
            f"UPDATE rows SET (size, modified) = ({stamp}) "
            "WHERE place IN (SELECT place FROM photos) AND size IS NULL "
            f"AND EXISTS ({stamp} AND photos.modified <= rows.modified)"
        ).rowcount:
            execute(skip, {"run": self._run})

    def _start_adding(self) -> None:
        execute, end = self._database.execute, 0
        execute("DELETE FROM waiting")
        if self._overwrite:
            execute("DELETE FROM rows")
        elif execute("SELECT 1 FROM rows").fetchone():
            if not self._index.is_exact:
                if not len(self._listing):
                    return
                self._rewrite(set(), set())
            end = len(self._form.head) + execute("SELECT sum(length) FROM rows").fetchone()[0]
        self._index.expect_change()
        if self._file.exists():
            os.truncate(self._file, end)  # drops the tail, or a row that a kill cut short
        self._stream = self._file.open("ab")
        self._stream.write(b"" if end else self._form.head)

    def _rewrite(self, lost: set[int], doubled: set[int]) -> None:
        try:
            if self._overwrite:
                self._database.execute("DELETE FROM rows")
                self._index.is_exact = True  # none of its bytes is read
            rewriting = Rewriting(self._file, self._form, self._model, self._database)
            rewriting.run(self._index, lost, doubled)
            self._index.record(self._form)
        finally:
            self._database.rollback()  # of an index half made

    def _name_of(self, photo: Path, place: bytes) -> str:
        """As it was given, where that leads to it from the folder at which the paths start."""
        start = self._index.start
        if os.path.realpath(start) == self._here:
            return str(photo)
        real = Path(os.fsdecode(place))
        if self._index.has_relative_paths:
            for path, top in ((real, os.path.realpath(start)), (photo.absolute(), start)):
                if path.is_relative_to(top) and ".." not in path.parts:
                    return str(path.relative_to(top))
        return str(photo if photo.is_absolute() else real)
