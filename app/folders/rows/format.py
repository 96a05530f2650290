"""What a format of rows provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from swincap.captions.answer import Caption
from swincap.system.commands import printable

Fields = dict[str, Any]  # of one row, by column or key

NOT_OURS = "it is not a file of this format that swincap wrote"


class Row(NamedTuple):
    fields: Fields
    data: bytes  # as it is written back


class Format(ABC):
    name: str
    head = b""
    tail = b""
    first_byte = b""  # of the first row, where the others start with a separator

    @abstractmethod
    def fields(self, photo: str, result: Caption) -> Fields: ...

    @abstractmethod
    def encode(self, fields: Fields) -> bytes: ...

    @abstractmethod
    def decode(self, data: bytes) -> Fields:
        """The reverse of `encode`."""

    @abstractmethod
    def read(self, file: Path) -> Iterator[Row]:
        """Leaves out a last row that a kill cut short. Raises ValueError for any other bad one."""

    @abstractmethod
    def model_of(self, fields: Fields) -> tuple[str, str]:
        """Its name and digest. Either may be empty in a row that a person added."""

    def as_begun(self, file: Path) -> "Format":
        """The form in which that file goes on. Raises ValueError if it is another kind of file."""
        return self

    def has(self, field: str) -> bool:
        """Whether the file has a place for it."""
        return True

    def lacks(self) -> list[str]:
        """The fields that a new file would have, and this one has no place for."""
        return []

    def as_first(self, data: bytes) -> bytes:
        return self.first_byte + data[len(self.first_byte) :]


def tabbed_line(photo: str, result: Caption) -> bytes:
    """For people to read, with tabs."""
    cells = [photo, result.caption]
    if result.tags is not None:
        cells.append(tag_names(result))
    if result.text is not None:
        cells.append(text_of(result))
    return "\t".join(map(printable, cells)).encode() + b"\n"


def tag_names(result: Caption) -> str:
    return ", ".join(tag.name for tag in result.tags or [])


def text_of(result: Caption) -> str:
    """The picture's text on one line, so that a search finds a phrase that was wrapped."""
    return " ".join(line.text for line in result.text or [])
