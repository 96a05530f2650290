"""Which photos train, which choose the model, and which only report on it."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from swincap.system.files import read_text
from training.data.readers.rows import Row
from training.errors import DataError

SPLITS = ("train", "dev", "test")  # a photo that is given two belongs to the later one

_SPELLINGS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def split_named(name: str, where: object) -> str:
    try:
        return _SPELLINGS[name.strip().casefold()]
    except KeyError:
        raise DataError(f"{where}: the split {name!r} is not train, dev, val or test.") from None


def most_held_out(splits: Iterable[str]) -> str:
    return max(splits, key=SPLITS.index)


def given_splits(source: Path, rows: Sequence[Row]) -> dict[str, str]:
    """By photo name: from a split column, or from Flickr8k's lists beside the file."""
    splits: dict[str, str] = {}
    for row in rows:
        if row.split:
            splits[row.image] = most_held_out(
                [split_named(row.split, row), splits.get(row.image, "train")]
            )
    if splits:
        return splits
    names = {row.image for row in rows}
    for split in SPLITS:
        listing = source.parent / f"Flickr_8k.{split}Images.txt"
        if listing.is_file():
            splits |= dict.fromkeys(names.intersection(read_text(listing).split()), split)
    return splits


def splits_of_each(tables: Mapping[Path, Sequence[Row]]) -> dict[Path, dict[str, str]]:
    """`given_splits`, or among several files what a file's name says.

    Flickr8k's lists belong to one file in their folder, the longest with no split column.
    """
    splits, listed = {}, set()
    for source, rows in sorted(tables.items(), key=lambda table: -len(table[1])):
        own = given_splits(source, rows)
        if own and not any(row.split for row in rows):
            own = {} if source.resolve().parent in listed else own
            listed.add(source.resolve().parent)
        named = split_in_name(source) if len(tables) > 1 else None
        splits[source] = own or ({row.image: named for row in rows} if named else {})
    return splits


def split_in_name(source: Path) -> str | None:
    """As in `captions_val2017.json`, or `test/metadata.jsonl`."""
    found = {_SPELLINGS.get(word) for word in re.findall("[a-z]+", source.stem.casefold())} - {None}
    if not found and source.stem == "metadata":
        return _SPELLINGS.get(source.parent.name.casefold())
    return found.pop() if len(found) == 1 else None


def shuffled(groups: Iterable[str], seed: int) -> list[str]:
    """An order that depends on the seed and the names alone, not on the file's order."""
    return sorted(set(groups), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())


def folds(groups: Iterable[str], count: int, seed: int) -> list[set[str]]:
    """The groups that each fold holds out."""
    order = shuffled(groups, seed)
    if len(order) < count:
        raise DataError(f"{count} folds need {count} photos or groups, and there are {len(order)}.")
    return [set(order[fold::count]) for fold in range(count)]


def seeded_splits(groups: Iterable[str], seed: int) -> dict[str, str]:
    """80/10/10. Under ten groups, all of them train."""
    order = shuffled(groups, seed)
    tenth = len(order) // 10
    return {
        group: "test" if rank < tenth else "dev" if rank < 2 * tenth else "train"
        for rank, group in enumerate(order)
    }
