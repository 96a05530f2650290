"""A row for each photo, added to a file as it comes."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from app.folders.listing import Listing
from app.folders.outputs.formats import Format
from app.folders.outputs.output import Output, cannot_resume
from swincap.captions.answer import Caption, ModelInfo
from swincap.system.atomic import only_writer_of


class Rows(Output):
    """To a file, or else to standard output."""

    def __init__(self, file: Path | None, form: Format, overwrite: bool) -> None:
        self._file, self._form, self._overwrite = file, form, overwrite
        self._stream: BinaryIO | None = None
        self._count = 0
        self._held = contextlib.ExitStack()
        self.is_on_screen = file is None and sys.stdout.isatty()

    def resume(self, listing: Listing, model: ModelInfo) -> None:
        listing.remove(self._open(model))

    def _open(self, model: ModelInfo) -> Iterator[str]:
        """Yields the photos that have a row."""
        end = 0
        if self._file and (self._file.is_file() or not self._file.exists()):
            # The file may be writable, and not its folder.
            with contextlib.suppress(PermissionError):
                self._held.enter_context(only_writer_of(self._file))
        if self._file and self._file.is_file() and not self._overwrite:
            self._form = self._form.as_begun(self._file)
            try:
                with self._file.open("rb") as earlier:
                    for photo, digest, end in self._form.read(earlier):  # noqa: B007
                        if digest != model.digest:
                            raise ValueError("it holds another model's captions")
                        self._count += 1
                        yield photo
            except ValueError as error:
                raise cannot_resume(self._file, error) from None
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            if self._file.is_file():
                os.truncate(self._file, end)  # drops a row that a kill cut short
        self._stream = self._file.open("ab") if self._file else sys.stdout.buffer
        if not end:
            self._stream.write(self._form.head)

    def write(self, photo: Path, result: Caption) -> bool:
        assert self._stream
        self._stream.write(self._form.row(str(photo), result, self._count))
        self._stream.flush()
        self._count += 1
        return True

    def close(self) -> None:
        with self._held:
            if self._stream:
                self._stream.write(self._form.tail)
                (self._stream.close if self._file else self._stream.flush)()
