"""Captions in rows and columns: delimited text, and Excel workbooks."""

import csv
import logging
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import openpyxl

from training.data.readers.reviews import MARKED_NO, is_refusal, is_review_sheet, reviewed
from training.data.readers.rows import (
    ColumnNames,
    Columns,
    Row,
    find_columns,
    names_a_photo,
    no_columns,
)
from training.errors import DataError

Record = tuple[int, list[str]]  # a line's number, and its cells

_log = logging.getLogger(__name__)
_DELIMITERS = "\t|;,"
_HEAD = 100  # records in which to look for the header
_LONGEST_CELL = 50  # lines
_MAX_UNPACKED = 2**30


def read_delimited(file: Path, text: str, names: ColumnNames) -> list[Row]:
    lines = [line + "\n" for line in re.split(r"\r*\n|\r", text)]
    heads = {mark: list(islice(_records(lines, mark), _HEAD)) for mark in _DELIMITERS}
    for find in (_by_header, _as_tokens, _by_content):
        for mark, head in heads.items():
            if find is _as_tokens and mark == "," and _by_content(head, names):
                continue  # a third cell may be the rest of a caption that has a comma
            if layout := find(head, names):
                return list(_rows(file, _records(lines, mark), *layout, mark, "line"))
    raise no_columns(file, _widest(record for head in heads.values() for record in head[:5]), names)


def read_workbook(file: Path, names: ColumnNames) -> list[Row]:
    """Every sheet that holds captions."""
    sheets = _sheets(file)
    rows: list[Row] = []
    for title, records in sheets.items():
        if layout := _by_header(records[:_HEAD], names) or _by_content(records[:_HEAD], names):
            rows += _rows(file, records, *layout, None, f"sheet {title}, row")
    if not rows and any(sheets.values()):
        raise no_columns(
            file, _widest(r for records in sheets.values() for r in records[:5]), names
        )
    return rows


def _sheets(file: Path) -> dict[str, list[Record]]:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED:
                raise ValueError("it unpacks to over 1 GiB")
        with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # about styles
            sheets = {}
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers misstate them
                sheets[sheet.title] = [
                    (number, ["" if value is None else str(value) for value in values])
                    for number, values in enumerate(sheet.values, 1)
                    if any(value is not None for value in values)
                ]
            return sheets
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise
        raise DataError(f"Cannot read {file} as an .xlsx workbook ({error}).") from error


def _records(lines: list[str], mark: str) -> Iterator[Record]:
    """As CSV, except that a stray quote, common in Flickr's files, never swallows other rows."""
    index = 0
    while index < len(lines):
        cells, used = lines[index].rstrip("\n").split(mark), 1
        if '"' in lines[index]:
            window = lines[index : index + _LONGEST_CELL]
            for strict in (True, False):
                reader = csv.reader(window, delimiter=mark, skipinitialspace=True, strict=strict)
                try:
                    quoted = next(reader)
                except csv.Error:
                    # Only spaces beside a delimiter excuse a closing quote that is out of place.
                    if re.search(rf'" +({re.escape(mark)}|$)', lines[index]):
                        continue
                    break
                swallowed = (line.split(mark)[:-1] for line in window[1 : reader.line_num])
                if not any(names_a_photo(c.strip('"')) for line in swallowed for c in line):
                    cells, used = quoted, reader.line_num
                break
        if any(cell.strip() for cell in cells):
            yield index + 1, cells
        index += used


def _by_header(head: Sequence[Record], names: ColumnNames) -> tuple[Columns, Record] | None:
    for record in head:
        if columns := find_columns(record[1], names):
            return columns, record
        if any(map(names_a_photo, record[1])):
            break
    return None


def _as_tokens(head: Sequence[Record], names: ColumnNames) -> tuple[Columns, Record] | None:
    """Flickr8k's `name#0` and its caption, whatever columns follow them."""
    data = [(number, cells) for number, cells in head if names_a_photo(cells[0])]
    tokens = all(len(cells) > 1 and re.search(r"#\d+\s*$", cells[0]) for _, cells in data)
    if not (data and tokens and names == ColumnNames() and any(len(c) > 2 for _, c in data)):
        return None
    if not any(re.search(r"[^\W\d]", cells[1]) for _, cells in data):
        return None
    return Columns(0, [1]), (data[0][0] - 1, ["?"] * max(len(cells) for _, cells in data))


def _by_content(head: Sequence[Record], names: ColumnNames) -> tuple[Columns, Record] | None:
    """With no header that we know: one column of file names, and one of words."""
    data = [record for record in head if any(map(names_a_photo, record[1]))]
    if not data or names != ColumnNames():
        return None
    first = data[0][0]
    narrowest = min((cells for _, cells in data if len(cells) > 1), key=len, default=[])
    image = [i for i, cell in enumerate(data[0][1]) if names_a_photo(cell)]
    words = [
        column
        for column in range(len(narrowest))
        if column not in image
        and any(re.search(r"[^\W\d]", "".join(cells[column : column + 1])) for _, cells in data)
    ]
    if len(image) != 1 or len(words) != 1:
        return None
    return Columns(image[0], words), (first - 1, ["?"] * len(narrowest))


def _rows(
    file: Path,
    records: Iterable[Record],
    columns: Columns,
    header: Record,
    mark: str | None,
    unit: str,
) -> Iterator[Row]:
    width = max(index + 1 for index, name in enumerate(header[1]) if name.strip())
    is_review = is_review_sheet(columns, header[1][:width])
    if columns.confidence is not None and columns.digest is not None and not is_review:
        _log.warning(
            "%s holds a model's own captions, and every row will be learned. To learn only "
            "those that people correct, start from `swincap caption --format review`.",
            file,
        )
    caption_is_last = columns.captions == [width - 1]
    for number, cells in records:
        if number <= header[0] or cells == header[1]:  # files joined with `cat` repeat the header
            continue
        if mark and any(cell.strip() for cell in cells[len(header[1]) :]):
            if not caption_is_last:
                raise DataError(
                    f"{file}, line {number} has {len(cells)} cells under a header of {width}. "
                    f"Put quotes around any text that holds {mark!r}."
                )
            cells = [*cells[: width - 1], mark.join(cells[width - 1 :])]
        elif caption_is_last and len(cells) == width - 1 and re.match(r"\s*\d+\s+\S", cells[-1]):
            cells = [*cells[:-1], *cells[-1].split(maxsplit=1)]  # Flickr30k lacks one pipe
        cell = dict(enumerate(each.strip() for each in cells))
        image = re.sub(r"#\d+$", "", cell.get(columns.image, ""))
        others = columns.split, columns.group, columns.approved, columns.confidence
        split, group, approval, confidence = ("" if i is None else cell.get(i, "") for i in others)
        # A row that was added by hand has neither a draft nor a confidence, and has lost nothing.
        draft = (
            None if columns.draft is None else cell.get(columns.draft, None if confidence else "")
        )
        for caption in [cell[i] for i in columns.captions if cell.get(i)] or [""]:
            row = Row(image, caption, file, f"{unit} {number}", split, group)
            if is_review:
                caption, why_not = reviewed(caption, draft, approval, str(row))
                row = replace(row, caption=caption, unreviewed=why_not)
            elif is_refusal(approval):
                row = replace(row, unreviewed=MARKED_NO)
            yield row


def _widest(records: Iterable[Record]) -> list[str]:
    """The likeliest header, to show in an error."""
    rows = [cells for _, cells in records]
    headers = [cells for cells in rows if not any(map(names_a_photo, cells))]
    return max(headers or rows, key=len, default=[])
