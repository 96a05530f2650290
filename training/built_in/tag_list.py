"""Read `tags.txt`."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from swincap.analysis.tagger import TagName
from swincap.text.languages.english import English
from training.built_in.settings import HERE

COCO_NAMES = {"dining table": "table", "sports ball": "ball", "mouse": "computer mouse"}
COCO_NAMES |= {"hair drier": "hair dryer", "tv": "television", "remote": "remote control"}

_PLURALS = {"person": "people", "child": "children", "goose": "geese", "knife": "knives"}
_PLURALS |= {"leaf": "leaves", "shelf": "shelves", "wolf": "wolves"}


class Entry(NamedTuple):
    name: str
    section: str
    countable: bool
    synonyms: list[str]
    classes: list[int]  # of ImageNet-1k
    implies: list[str]  # broader tags


def entries(folder: Path = HERE) -> list[Entry]:
    found, section = [], ""
    for line in (folder / "tags.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            found += [_entry(text, section) for text in line.split(", ")]
    return found


def tag_names(listed: Sequence[Entry], sentences: Sequence[str]) -> list[TagName]:
    """A tag gets a plural only if people write it."""
    counts, taken = (
        Counter(re.findall(r"\w+", " ".join(sentences).lower())),
        {e.name for e in listed},
    )

    def plural(name: str) -> str | None:
        *rest, last = name.split()
        regular = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|sh|ch|ato)$", r"\1e", last)) + "s"
        best = _PLURALS.get(last, regular)
        whole = " ".join([*rest, best])
        return whole if counts[best] > 2 and whole not in taken and "of" not in rest else None

    return [
        TagName(
            name=each.name,
            plural=plural(each.name) if each.countable else None,
            phrase=None if each.section in ("place", "activity", "colour") else phrase_of(each),
            synonyms=[*each.synonyms, *filter(None, map(plural, each.synonyms))],
        )
        for each in listed
    ]


def phrase_of(entry: Entry) -> str:
    words = ["a"] * entry.countable + entry.name.split()
    return " ".join(English().unfold_articles(words))


def _entry(text: str, section: str) -> Entry:
    own, *implies = text.split(" >")
    head, *synonyms = own.split(" =")
    spans = [word.split("-") for word in head.split() if word[0].isdigit()]
    name = " ".join(word for word in head.split() if not word[0].isdigit())
    classes = [each for span in spans for each in range(int(span[0]), int(span[-1]) + 1)]
    countable = not name.startswith("~") and section not in ("activity", "colour")
    return Entry(name.lstrip("~"), section, countable, synonyms, classes, implies)
