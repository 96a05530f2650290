"""What every caption format is read into, and which of a file's columns say what."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from swincap.images import SUFFIXES
from training.errors import DataError
from training.recipe import Recipe

# In order of preference, without case, spaces or punctuation.
_IMAGE_NAMES = (
    "filename imagename imagefile imagefilename imagepath image img imgpath file photo photoname "
    "picture filepath path ảnh tênảnh hìnhảnh imageid imgid photoid name id"
).split()
_CAPTION_NAMES = (
    "caption captions comment sentence sentences raw text alttext alt description chúthích môtả"
).split()
_SPLIT_NAMES = ["split", "subset", "partition"]
_ENDINGS = "|".join(suffix[1:] for suffix in sorted(SUFFIXES))
_PHOTO_NAME = re.compile(rf"\.({_ENDINGS})(\.\d+)?(#\d+)?\s*$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    image: str
    caption: str
    file: Path
    place: str  # such as "line 12"
    split: str = ""
    group: str = ""
    train_only: bool = False  # never a reference for a held-out photo
    unreviewed: str = ""  # why a model's own caption is not to be learned from

    def __str__(self) -> str:
        return f"{self.file}, {self.place}"


@dataclass(frozen=True)
class ColumnNames:
    """The user's word for it, where a file's headers are unusual."""

    image: str | None = None
    caption: str | None = None
    group: str | None = None

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls(recipe.image_column, recipe.caption_column, recipe.group_column)


@dataclass(frozen=True)
class Columns:
    image: int
    captions: list[int]
    split: int | None = None
    group: int | None = None
    # In what `swincap caption` wrote:
    draft: int | None = None
    approved: int | None = None
    confidence: int | None = None
    digest: int | None = None


def find_columns(header: Sequence[str], names: ColumnNames) -> Columns | None:
    """None unless this header has both a photo and a caption, and every column asked for."""
    keys = [key_of(name) for name in header]

    def first(wanted: Sequence[str]) -> int | None:
        return next((keys.index(key) for key in map(key_of, wanted) if key in keys), None)

    image = first([names.image] if names.image else _IMAGE_NAMES)
    group = first([names.group]) if names.group else None
    for name in [key_of(names.caption)] if names.caption else _CAPTION_NAMES:
        captions = [
            i for i, key in enumerate(keys) if key == name or key.rstrip("0123456789") == name
        ]
        if captions and image is not None and (group is not None or not names.group):
            ours = [first([name]) for name in ("model_caption", "approved", "confidence", "digest")]
            return Columns(image, captions, first(_SPLIT_NAMES), group, *ours)
    return None


def key_of(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name).casefold())


def no_columns(file: Path, header: Sequence[str], names: ColumnNames) -> DataError:
    keys = {key_of(name) for name in header}
    absent = [n for n in (names.image, names.caption, names.group) if n and key_of(n) not in keys]
    found = ", ".join(repr(name.strip()[:40]) for name in header[:12] if name.strip())
    if absent:
        return DataError(f"{file} has no column {absent[0]!r}. Its columns are {found}.")
    return DataError(
        f"Cannot tell which columns of {file} hold the photo and the caption: found {found}. "
        "Name them with --image-column and --caption-column."
    )


def names_a_photo(cell: str) -> bool:
    return bool(_PHOTO_NAME.search(cell))
