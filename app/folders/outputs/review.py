"""A sheet for people to correct, with the least sure photos first."""

import csv
import itertools
from pathlib import Path

from app.folders.outputs.formats import FORMATS
from app.folders.outputs.rows import Rows
from swincap.errors import SwincapError
from swincap.system.atomic import partial_of

_FORM = FORMATS["review"]
_CONFIDENCE_COLUMN = 3


class ReviewSheet(Rows):
    """Rows gather in a hidden file, from which a run resumes. So no run adds to people's work."""

    def __init__(self, sheet: Path, overwrite: bool) -> None:
        if sheet.suffix.lower() != ".csv":
            raise SwincapError(f"A review sheet is CSV. End {sheet} in .csv.")
        if sheet.exists() and not overwrite:
            raise SwincapError(
                f"{sheet} may hold corrections. Choose another file, or --overwrite."
            )
        self._sheet, self._unsorted = sheet, sheet.with_name(f".{sheet.name}.unsorted")
        super().__init__(self._unsorted, _FORM, overwrite)

    def finish(self) -> None:
        assert self._stream
        self._stream.close()
        self._stream = None
        with self._unsorted.open("rb") as file:
            ends = [len(_FORM.head), *(end for _, _, end in _FORM.read(file))]
        data = self._unsorted.read_bytes()
        rows = sorted((data[start:end] for start, end in itertools.pairwise(ends)), key=_confidence)
        with partial_of(self._sheet) as partial:
            partial.write_bytes(b"".join([_FORM.head, *rows]))
            partial.replace(self._sheet)
        self._unsorted.unlink()


def _confidence(row: bytes) -> float:
    return float(next(csv.reader([row.decode()]))[_CONFIDENCE_COLUMN])
