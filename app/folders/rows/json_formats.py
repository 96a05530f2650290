"""JSON Lines, and COCO's list of results with one on each line."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from app.folders.rows.format import NOT_OURS, Fields, Format, Row
from swincap.captions.answer import Caption
from swincap.system.files import lines_of, read_text

_START = '{"file": "'


class JsonLines(Format):
    name = "jsonl"

    def fields(self, photo: str, result: Caption) -> Fields:
        return {"file": photo} | result.model_dump(mode="json")

    def encode(self, fields: Fields) -> bytes:
        """A name that is not Unicode becomes escapes, which read back as the same name."""
        return json.dumps(fields, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"

    def decode(self, data: bytes) -> Fields:
        return _checked(json.loads(data.lstrip(b", ").decode(errors="surrogateescape")))

    def read(self, file: Path) -> Iterator[Row]:
        return _rows(enumerate(lines_of(file), 1), b"")

    def model_of(self, fields: Fields) -> tuple[str, str]:
        model = fields.get("model")
        model = model if isinstance(model, dict) else {}
        return str(model.get("name", "")), str(model.get("digest", ""))


class Coco(JsonLines):
    name, head, tail, first_byte = "coco", b"[\n", b"]\n", b" "

    def fields(self, photo: str, result: Caption) -> Fields:
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(photo).stem)
        return {
            "file": photo,
            "image_id": int(number[1]) if number else Path(photo).name,
            "caption": result.caption,
            "confidence": result.confidence,
            "low_confidence": result.low_confidence,
            "model": result.model.model_dump(),
        } | result.model_dump(mode="json", include={"kind", "tags", "text"})

    def encode(self, fields: Fields) -> bytes:
        return b"," + super().encode(fields)

    def read(self, file: Path) -> Iterator[Row]:
        with file.open("rb") as stream:
            start = stream.readline(8).removeprefix(codecs.BOM_UTF8), stream.readline(12)
        if start[0].strip() in (b"[", b"") and _starts_a_row(start[1].decode("latin-1")):
            lines = enumerate(lines_of(file), 1)
            return _rows(((n, x) for n, x in lines if x.strip() not in ("[", "]")), b",")
        try:  # an editor has laid it out anew
            results = json.loads(read_text(file))
        except ValueError as error:
            raise ValueError(f"it is not valid JSON ({error})") from None
        if not isinstance(results, list):
            raise ValueError(NOT_OURS)
        return (Row(each, self.encode(each)) for each in map(_checked, results))


def _rows(lines: Iterable[tuple[int, str]], separator: bytes) -> Iterator[Row]:
    for number, line in lines:
        if not (text := line.strip().strip(", ") if separator else line.strip()):
            continue
        try:
            fields = json.loads(text)
        except json.JSONDecodeError as error:
            # A row that was cut short is sound up to its last value. One with a typo is not.
            is_sound = "Unterminated" in error.msg or len(text) - error.pos <= len("false")
            if is_sound and not line.endswith("\n") and _starts_a_row(text):
                return
            raise ValueError(f"line {number} is not one row of JSON ({error.msg})") from None
        yield Row(_checked(fields), separator + text.encode(errors="surrogateescape") + b"\n")


def _starts_a_row(text: str) -> bool:
    return _START.startswith(text.lstrip(", ")[: len(_START)])


def _checked(fields: object) -> Fields:
    if not (isinstance(fields, dict) and isinstance(fields.get("file"), str) and "model" in fields):
        raise ValueError(f'{NOT_OURS}: each row needs "file" and "model"')
    return fields
