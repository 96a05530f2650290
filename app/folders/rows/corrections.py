"""Telling what a person changed in a row, and carrying it into the row that replaces it."""

from collections.abc import Callable

from app.folders.rows.format import Fields
from app.folders.run import fingerprint
from swincap.captions.answer import Caption

EDITABLE = ("caption", "tags", "kind", "text")  # the fields of swincap's that people correct
_OWN = {*Caption.model_fields, "file", "image_id", "digest", "model_caption"}

# The fingerprint of each editable field as swincap wrote it. Rows of earlier releases have none.
Marks = dict[str, str]


def marks_of(fields: Fields) -> Marks:
    return {name: fingerprint(words_of(fields, name)) for name in EDITABLE}


def words_of(fields: Fields, name: str) -> str:
    """The same in every format. Of a list of tags, it is their names, and of lines their text."""
    value = fields.get(name) or ""
    if isinstance(value, list):
        return ", ".join(
            str(e.get("name", e.get("text", e)) if isinstance(e, dict) else e) for e in value
        )
    return str(value).strip()


def additions(fields: Fields) -> Fields:
    """The columns or keys that a person added."""
    return {name: value for name, value in fields.items() if name not in _OWN and value != ""}


def is_untouched(fields: Fields, marks: Marks) -> bool:
    return not additions(fields) and all(marks.get(k) == m for k, m in marks_of(fields).items())


def corrected(old: Fields, marks: Marks, new: Fields, default: Callable[[], Fields]) -> list[str]:
    """The fields of `old` that a person changed, or may have.

    A field with no mark is swincap's if the model says the same now, or by `default`.
    """
    now = marks_of(old)
    return [
        name
        for name in EDITABLE
        if (
            marks[name] != now[name]
            if name in marks
            else not (_agrees(old, new, name) or _agrees(old, default(), name))
        )
    ]


def _agrees(old: Fields, new: Fields, name: str) -> bool:
    was, now = words_of(old, name), words_of(new, name)
    if not was:  # it was not asked for, unless it is the caption
        return name != "caption"
    return was == now or (name == "tags" and now.startswith(f"{was}, "))
