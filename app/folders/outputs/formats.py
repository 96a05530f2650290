"""Results as rows of a file, and those rows read back."""

import csv
import functools
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from swincap.captions.answer import Caption
from swincap.system.commands import note, printable

Done = tuple[str, str, int]  # a photo, its model's digest, and the offset at which its row ends

_NOT_OURS = "it is not a file of this format that swincap wrote"
_CSV_COLUMNS = (
    b"\xef\xbb\xbffile,caption,confidence,low_confidence,model,digest"  # Excel wants the mark
)
_CSV_HEAD = _CSV_COLUMNS + b",kind,tags\r\n"
_SHORT_CSV_HEAD = _CSV_COLUMNS + b"\r\n"
_REVIEW_HEAD = b"\xef\xbb\xbffile,caption,approved,confidence,model_caption,digest\r\n"
_DIGEST_COLUMN = 5
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
_FORMULA = re.compile(r"[=+\-@\s]")


@dataclass(frozen=True)
class Format:
    row: Callable[[str, Caption, int], bytes]  # also takes the number of rows before it
    read: Callable[[BinaryIO], Iterator[Done]] = lambda _: iter(())  # raises ValueError
    head: bytes = b""
    tail: bytes = b""
    earlier: "Format | None" = None  # a file that begins with this one's head goes on in it
    first_byte: bytes = b""  # of the first row, where the others start with a separator

    def as_begun(self, file: Path) -> "Format":
        with file.open("rb") as stream:
            if self.earlier and stream.read(len(self.earlier.head)) == self.earlier.head:
                note(f"{file} has no columns for kinds and tags. See --overwrite.")
                return self.earlier
        return self


def _plain_row(photo: str, result: Caption, _: int) -> bytes:
    cells = [photo, result.caption, *([] if result.tags is None else [_tag_names(result)])]
    return "\t".join(map(printable, cells)).encode() + b"\n"


def _tag_names(result: Caption) -> str:
    return ", ".join(tag.name for tag in result.tags or [])


def _json(record: dict[str, Any]) -> bytes:
    """A name that is not Unicode becomes escapes, which read back as the same name."""
    return json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace")


def _jsonl_row(photo: str, result: Caption, _: int) -> bytes:
    return _json({"file": photo} | result.model_dump(mode="json")) + b"\n"


def _coco_row(photo: str, result: Caption, before: int) -> bytes:
    number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(photo).stem)
    record = {
        "file": photo,
        "image_id": int(number[1]) if number else Path(photo).name,
        "caption": result.caption,
        "confidence": result.confidence,
        "low_confidence": result.low_confidence,
        "model": result.model.model_dump(),
    } | result.model_dump(include={"kind", "tags"})
    return (b"," if before else b" ") + _json(record) + b"\n"


def _read_json(file: BinaryIO, head: bytes = b"") -> Iterator[Done]:
    _expect(file, head)
    for line in file:
        record = line.lstrip(b", ") if head else line
        if head and line.strip() == b"]" and not file.read(1):
            return
        if (
            not line.endswith(b"\n")
            and b'{"file": "'.startswith(record[:10])
            and not _is_whole(record)
        ):
            return
        try:
            fields = json.loads(record)
            done = str(fields["file"]), str(fields["model"]["digest"]), file.tell()
        except (ValueError, KeyError, TypeError):
            raise ValueError(_NOT_OURS) from None
        if line.endswith(b"\n"):
            yield done


def _is_whole(record: bytes) -> bool:
    try:
        json.loads(record)
    except ValueError:
        return False
    return True


def _csv_row(photo: str, result: Caption, _: int, columns: int | None = None) -> bytes:
    model, judged = result.model, [result.confidence, result.low_confidence]
    cells = [
        result.caption,
        *judged,
        model.name,
        model.digest,
        result.kind or "",
        _tag_names(result),
    ]
    return _csv_line(photo, cells[: columns and columns - 1])


def _review_row(photo: str, result: Caption, _: int) -> bytes:
    caption = result.caption
    return _csv_line(photo, [caption, "", result.confidence, caption, result.model.digest])


def _csv_line(photo: str, cells: Sequence[object]) -> bytes:
    """No cell starts as a formula would. A path stays the same path."""
    photo = os.path.join(".", photo) if _FORMULA.match(photo) else photo
    cells = [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells]
    csv.writer(row := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow([photo, *cells])
    return row.getvalue().encode(errors="backslashreplace")  # for a name that is not UTF-8


def _read_csv(file: BinaryIO, head: bytes = _CSV_HEAD) -> Iterator[Done]:
    _expect(file, head)
    record = b""
    for line in file:
        record += line
        if record.endswith(b"\n") and record.count(b'"') % 2 == 0:  # a name may hold a line break
            cells = next(csv.reader([record.decode(errors="surrogateescape")]))
            if len(cells) > head.count(b",") + 1:
                raise ValueError(_NOT_OURS)
            if cells:
                photo = _ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), cells[0])
                yield photo, cells[: _DIGEST_COLUMN + 1][-1], file.tell()
            record = b""


def _expect(file: BinaryIO, head: bytes) -> None:
    if not head.startswith(file.read(len(head))):
        raise ValueError(_NOT_OURS)


_SHORT_CSV = Format(
    functools.partial(_csv_row, columns=_DIGEST_COLUMN + 1),
    functools.partial(_read_csv, head=_SHORT_CSV_HEAD),
    _SHORT_CSV_HEAD,
)
FORMATS = {
    "plain": Format(_plain_row),
    "jsonl": Format(_jsonl_row, _read_json),
    "coco": Format(
        _coco_row, lambda file: _read_json(file, b"[\n"), b"[\n", b"]\n", first_byte=b" "
    ),
    "csv": Format(_csv_row, _read_csv, _CSV_HEAD, earlier=_SHORT_CSV),
    "review": Format(_review_row, functools.partial(_read_csv, head=_REVIEW_HEAD), _REVIEW_HEAD),
}
