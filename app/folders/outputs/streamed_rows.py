"""A row for each photo, to standard output or a pipe. Nothing is read back."""

import sys
from pathlib import Path
from typing import BinaryIO

from app.folders.listing import Listing
from app.folders.outputs.output import Output
from app.folders.rows.format import Format, tabbed_line
from app.folders.run import RunModel
from swincap.captions.answer import Caption


class StreamedRows(Output):
    def __init__(self, pipe: Path | None, form: Format | None) -> None:
        """With no format, the rows are plain lines."""
        self._pipe, self._form = pipe, form
        self._stream: BinaryIO | None = None
        self._is_first = True
        self.is_on_screen = pipe is None and sys.stdout.isatty()

    def resume(self, listing: Listing, model: RunModel) -> None:
        self._stream = self._pipe.open("ab") if self._pipe else sys.stdout.buffer
        self._stream.write(self._form.head if self._form else b"")

    def write(self, photo: Path, result: Caption) -> bool:
        assert self._stream
        if form := self._form:
            data = form.encode(form.fields(str(photo), result))
            self._stream.write(form.as_first(data) if self._is_first else data)
        else:
            self._stream.write(tabbed_line(str(photo), result))
        self._stream.flush()
        self._is_first = False
        return True

    def close(self) -> None:
        if self._stream:
            self._stream.write(self._form.tail if self._form else b"")
            (self._stream.close if self._pipe else self._stream.flush)()
