"""CSV as swincap writes it, and as a spreadsheet saves it again."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from app.folders.rows.format import NOT_OURS, Fields, Format, Row, tag_names, text_of
from swincap.captions.answer import Caption
from swincap.system.files import lines_of

Columns = Mapping[str, Callable[[Caption], object]]  # those after `file`

_COLUMNS: Columns = {
    "caption": lambda result: result.caption,
    "confidence": lambda result: result.confidence,
    "low_confidence": lambda result: result.low_confidence,
    "model": lambda result: result.model.name,
    "digest": lambda result: result.model.digest,
    "kind": lambda result: result.kind or "",
    "tags": tag_names,
}
_REVIEW_COLUMNS: Columns = {
    "caption": _COLUMNS["caption"],
    "approved": lambda _: "",
    "confidence": _COLUMNS["confidence"],
    "model_caption": _COLUMNS["caption"],
    "digest": _COLUMNS["digest"],
}
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
_FORMULA = re.compile(r"[=+\-@\s]")


class Csv(Format):
    def __init__(
        self,
        name: str,
        columns: Columns,
        mark: str,
        header: Sequence[str] = (),
        delimiter: str = ",",
    ) -> None:
        """`mark` is a column that tells this format from other files of captions."""
        self.name, self._columns, self._mark, self._delimiter = name, columns, mark, delimiter
        header = header or ["file", *columns]
        names = [each.strip().lower() for each in header]
        self._names = [n if names.index(n) == i else f"{n} {i}" for i, n in enumerate(names)]
        csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(header)
        self.head = line.getvalue().encode("utf-8-sig", "surrogateescape")  # Excel wants the mark

    def fields(self, photo: str, result: Caption) -> Fields:
        """No cell starts as a formula would. A path stays the same path."""
        cells = {name: cell(result) for name, cell in self._columns.items()}
        return {"file": os.path.join(".", photo) if _FORMULA.match(photo) else photo} | {
            name: f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
            for name, cell in cells.items()
        }

    def encode(self, fields: Fields) -> bytes:
        writer = csv.writer(
            line := io.StringIO(), delimiter=self._delimiter, quoting=csv.QUOTE_NONNUMERIC
        )
        writer.writerow([fields.get(name, "") for name in self._names])
        return line.getvalue().encode(errors="backslashreplace")  # for a name that is not UTF-8

    def decode(self, data: bytes) -> Fields:
        text = data.decode(errors="surrogateescape")
        return self._named(
            next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True))
        )

    def read(self, file: Path) -> Iterator[Row]:
        records = _records(file, self._delimiter)
        next(records, None)
        for number, cells, text in records:
            if len(cells) > len(self._names):
                raise ValueError(
                    f"line {number} has more cells than the header. Put quotes around a text that "
                    f"has a '{self._delimiter}'"
                )
            if not text.endswith(("\n", "\r")):
                # swincap ends every row with a quoted cell, in the last column.
                if text[0] == '"' and (len(cells) < len(self._names) or text.endswith('",')):
                    return
                text += "\r\n"
            yield Row(self._named(cells), text.encode(errors="surrogateescape"))

    def model_of(self, fields: Fields) -> tuple[str, str]:
        return fields.get("model", "").strip(), fields.get("digest", "").strip()

    def as_begun(self, file: Path) -> "Csv":
        with file.open("rb") as stream:
            if self.head.startswith(stream.read(len(self.head))):
                return self
        for delimiter in ",;\t":
            try:
                _, header, _ = next(_records(file, delimiter))
            except (ValueError, StopIteration):
                continue
            form = Csv(self.name, self._columns, self._mark, header, delimiter)
            if all(map(form.has, ("file", "caption", self._mark))):
                return form
        raise ValueError(f"{NOT_OURS}: its first line must name file, caption and {self._mark}")

    def has(self, field: str) -> bool:
        return field in self._names

    def lacks(self) -> list[str]:
        return [name for name in self._columns if not self.has(name)]

    def _named(self, cells: list[str]) -> Fields:
        fields = dict(zip(self._names, cells, strict=False))
        photo = _ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), fields.get("file", ""))
        return fields | {"file": photo}


def _records(file: Path, delimiter: str) -> Iterator[tuple[int, list[str], str]]:
    """Each one that is not blank, with its line's number, its cells and its text."""
    taken = list[str]()  # a cell may hold a line break

    def lines() -> Iterator[str]:
        for line in lines_of(file):
            taken.append(line)
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells, "".join(taken)
            taken.clear()
    except csv.Error as error:
        is_cut_short = "end of data" in str(error) and not taken[-1].endswith(("\n", "\r"))
        if not (is_cut_short and taken[0][0] == '"' and len(taken) <= 2):
            first = reader.line_num - len(taken) + 1
            raise ValueError(f"the quotes on line {first} do not match ({error})") from None


CSV = Csv("csv", _COLUMNS, "model")
CSV_WITH_TEXT = Csv("csv", {**_COLUMNS, "text": text_of}, "model")
REVIEW = Csv("review", _REVIEW_COLUMNS, "model_caption")
