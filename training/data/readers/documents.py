"""Captions in JSON: COCO, KTVIC, Karpathy's splits, vieCap4H, and Hugging Face's JSON Lines."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.data.readers.rows import ColumnNames, Row, find_columns, key_of, no_columns
from training.errors import DataError

_SPACE = re.compile(r"\s*")
_columns_of = functools.lru_cache(maxsize=64)(find_columns)


def read_json(file: Path, text: str, names: ColumnNames) -> list[Row]:
    documents = list(_documents(file, text))
    if len(documents) == 1:
        records = _unwrap(file, documents[0][1], names)
    else:
        records = ((f"line {line}", record) for line, record in documents)
    rows: list[Row] = []
    unknown: list[str] | None = None
    understood = False
    for place, record in records:
        if not isinstance(record, dict):
            raise DataError(f"{file}, {place}: expected an object with a photo and a caption.")
        if found := list(_rows(file, place, record, names)):
            rows += found
            understood = True
        else:  # lacks a key that others have
            unknown = unknown or list(record)
            rows.append(Row("", "", file, place))
    if unknown is not None and not understood:
        raise no_columns(file, unknown, names)
    return rows


def _documents(file: Path, text: str) -> Iterator[tuple[int, Any]]:
    decoder, position, line = json.JSONDecoder(strict=False), 0, 1
    while (start := _end_of_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            document, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            comment = text.startswith(("//", "/*", "#"), error.pos)
            cause = (
                "it has a comment, which JSON does not allow. Remove it" if comment else error.msg
            )
            raise DataError(f"{file}, line {error.lineno} is not valid JSON: {cause}.") from None
        except (RecursionError, ValueError):
            raise DataError(
                f"{file}, line {line} nests too deeply or holds a huge number."
            ) from None
        yield line, document
        line += text.count("\n", start, position)


def _end_of_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _unwrap(file: Path, document: Any, names: ColumnNames) -> Iterator[tuple[str, Any]]:
    """The records in a document, each with its place."""
    if isinstance(document, list):
        return ((f"entry {number}", record) for number, record in enumerate(document, 1))
    lists = {key_of(k): v for k, v in document.items() if isinstance(v, list)}
    if "images" in lists and "annotations" in lists:
        return _join_coco(file, lists["images"], lists["annotations"])
    if _columns_of(tuple(document), names):
        return iter([("line 1", document)])
    for key in ("images", "annotations", "data", "captions"):
        if key in lists:
            return _unwrap(file, lists[key], names)
    return ((f"key {key}", {"image": key, "caption": value}) for key, value in document.items())


def _join_coco(file: Path, images: list[Any], annotations: list[Any]) -> Iterator[tuple[str, Any]]:
    if not all(isinstance(each, dict) for each in (*images, *annotations)):
        raise DataError(f"{file}: each of COCO's images and annotations must be an object.")
    by_id = {str(_field(image, "id")): image for image in images}
    if len(by_id) < len(images) and any(by_id[str(_field(i, "id"))] != i for i in images):
        raise DataError(f"{file}: two different images have the same id, or none.")
    for number, annotation in enumerate(annotations, 1):
        yield f"annotation {number}", by_id.get(str(_field(annotation, "imageid")), {}) | annotation


def _field(record: dict[str, Any], key: str) -> Any:
    return next((value for name, value in record.items() if _key(name) == key), None)


_key = functools.lru_cache(maxsize=1024)(key_of)


def _rows(file: Path, place: str, record: dict[str, Any], names: ColumnNames) -> Iterator[Row]:
    keys, values = tuple(record), list(record.values())
    columns = _columns_of(keys, names)
    if columns is None:
        return
    image = _text(values[columns.image])
    folder = _text(record.get("filepath"))  # Karpathy's COCO
    if folder and not folder.endswith(image):
        image = f"{folder}/{image}"
    split, group = ("" if i is None else _text(values[i]) for i in (columns.split, columns.group))
    captions = [c for i in columns.captions for c in _captions(_key(keys[i]), values[i])]
    for caption in captions or [""]:
        yield Row(image, caption, file, place, split, group)


def _captions(key: str, value: Any) -> list[str]:
    if isinstance(value, list):
        return [_sentence(each) for each in value]
    if key == "captions":  # vieCap4H gives several in one string, a line each
        return [line.strip() for line in _text(value).splitlines() if line.strip()]
    return [_sentence(value)]


def _sentence(value: Any) -> str:
    if isinstance(value, dict):
        return _text(_field(value, "raw") or _field(value, "caption") or _field(value, "text"))
    return _text(value)


def _text(value: Any) -> str:
    """JSON can escape half of a surrogate pair, which no file or terminal will take."""
    text = str(value) if isinstance(value, str | int) else ""
    return text.encode(errors="replace").decode().strip()
