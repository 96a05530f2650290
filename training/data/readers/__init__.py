"""Read captions in any supported format. The contents decide which, never a flag."""

import re
from collections.abc import Iterator
from pathlib import Path

from swincap.images import SUFFIXES
from swincap.system.files import files_under, read_text
from training.data.readers.documents import read_json
from training.data.readers.rows import ColumnNames, Row
from training.data.readers.tables import read_delimited, read_workbook
from training.errors import DataError

__all__ = ["ColumnNames", "Row", "read_captions"]

MAX_FILE_BYTES = 2**30  # COCO's largest caption file is about a tenth of this


def read_captions(source: Path, names: ColumnNames) -> list[Row]:
    """`source` is a caption file, or a folder with a `.txt` beside each photo."""
    if not source.exists():
        raise DataError(f"There is no caption file {source}.")
    rows = list(_read_folder(source)) if source.is_dir() else _read_file(source, names)
    if not any(row.caption for row in rows):
        hint = " A folder needs a .txt beside each photo." if source.is_dir() else ""
        raise DataError(f"{source} holds no captions.{hint}")
    if all(row.unreviewed for row in rows if row.caption):
        raise DataError(
            f"No row of {source} is corrected or approved. Edit a caption, or put x under approved."
        )
    return rows


def _read_file(file: Path, names: ColumnNames) -> list[Row]:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DataError(f"{file} is over 1 GiB. Split it, and give each part.")
    with file.open("rb") as stream:
        start = stream.read(4)
    if start == b"PK\x03\x04":
        return read_workbook(file, names)
    if start == b"\xd0\xcf\x11\xe0":
        raise DataError(f"{file} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = read_text(file)
    if re.match(r"\s*(/[/*][^\t,;|]*\n|/\*|//\s|\{|\[\s*[\[{\]\"/])", text):
        return read_json(file, text, names)
    return read_delimited(file, text, names) if text.strip() else []


def _read_folder(folder: Path) -> Iterator[Row]:
    """`dog.txt` or `dog.jpg.txt` describes `dog.jpg`, one caption a line."""
    files = list(files_under(folder))
    texts = {str(f.with_suffix("")).casefold(): f for f in files if f.suffix.lower() == ".txt"}
    for photo in (f for f in files if f.suffix.lower() in SUFFIXES):
        name = photo.relative_to(folder).as_posix()
        file = texts.get(str(photo).casefold()) or texts.get(str(photo.with_suffix("")).casefold())
        lines = enumerate(read_text(file).splitlines() if file else [], 1)
        rows = [
            Row(name, text.strip(), file or photo, f"line {n}") for n, text in lines if text.strip()
        ]
        yield from rows or [Row(name, "", file or photo, "line 1" if file else "no .txt beside it")]
