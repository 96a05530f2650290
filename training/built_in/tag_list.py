"""Read `tags.txt`."""

import functools
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    name: str
    section: str
    countable: bool
    synonyms: list[str]
    classes: list[int]  # of ImageNet-1k


@functools.cache
def entries() -> list[Entry]:
    found, section = [], ""
    for line in Path(__file__).with_name("tags.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            found += [_entry(text, section) for text in line.split(", ")]
    return found


def _entry(text: str, section: str) -> Entry:
    head, *synonyms = text.split(" =")
    spans = [word.split("-") for word in head.split() if word[0].isdigit()]
    name = " ".join(word for word in head.split() if not word[0].isdigit())
    classes = [each for span in spans for each in range(int(span[0]), int(span[-1]) + 1)]
    countable = not name.startswith("~") and section != "activity"
    return Entry(name.lstrip("~"), section, countable, synonyms, classes)
