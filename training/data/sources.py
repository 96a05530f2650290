"""Caption files and folders of photos, joined into a corpus."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from swincap.bundles.manifest import SeededSplit
from training.data import splits
from training.data.corpus import Corpus, Example
from training.data.notices import Notices
from training.data.photo_index import PhotoIndex
from training.data.readers import read_captions
from training.data.readers.rows import ColumnNames, Row
from training.errors import DataError

# As in a recipe, and `given-only`, under which a file with no splits of its own is all train.
SplitMethod = Literal["given", "given-only", "random", "none"]


def gather(
    sources: Sequence[Path],
    folders: Sequence[Path],
    names: ColumnNames,
    method: SplitMethod = "given",
    seed: int = 0,
    train_only: str = "",
) -> Corpus:
    """Reads no photo, so that a file that cannot be understood stops a run at once."""
    corpus, indexes = Corpus(), [PhotoIndex(folder) for folder in folders]
    tables = {source: read_captions(source, names) for source in sources}
    never_held_out = files_named(train_only, "--train-only", sources)
    given = {}
    if method in ("given", "given-only"):
        given = splits.splits_of_each({s: r for s, r in tables.items() if s not in never_held_out})
    if any(split != "train" for each in given.values() for split in each.values()):
        for source in (source for source, own in given.items() if not own):
            corpus.notices.add(
                "For training only, beside a file with splits", source, "it has none"
            )
            never_held_out.add(source)
    for position, (source, rows) in enumerate(tables.items()):
        photos: defaultdict[str, list[Row]] = defaultdict(list)
        for row in corpus.notices.usable(rows):
            photos[row.image].append(replace(row, train_only=source in never_held_out))
        groups = {name: _group_of(rows, names) for name, rows in photos.items()}
        split_of = given.get(source, {})
        if not split_of and method in ("given", "random") and source not in never_held_out:
            drawn = splits.seeded_splits(groups.values(), seed)
            split_of = {name: drawn[group] for name, group in groups.items()}
            corpus.seeded[contents_digest(rows)] = SeededSplit(seed=seed, group_column=names.group)
        ranked = _likeliest_first(indexes, position, photos)
        ranked = ranked or [PhotoIndex(source if source.is_dir() else source.parent)]
        found = [
            Example(path, photos[name], split_of.get(name, "train"), groups[name])
            for name in photos
            if (path := _locate(photos[name][0], ranked, corpus.notices))
        ]
        if not found:
            raise DataError(
                f"None of the photos that {source} names, such as {rows[0].image!r}, is in "
                f"{', '.join(map(str, folders)) or 'its folder'}. Give their folder with --images."
            )
        corpus.examples += found
    return corpus


def files_named(setting: str, flag: str, files: Collection[Path]) -> set[Path]:
    """Those of `files` that a setting lists by name, with commas."""
    names = {Path(name.strip()).name for name in setting.split(",") if name.strip()}
    if absent := names - {file.name for file in files}:
        raise DataError(f"{flag} names {min(absent)}, which gives no training captions.")
    return {file for file in files if file.name in names}


def _likeliest_first(
    indexes: Sequence[PhotoIndex], position: int, names: Collection[str]
) -> list[PhotoIndex]:
    """Two data sets may each have a 1.jpg, so of equals a file looks first in its own folder."""
    own = indexes[position % len(indexes)] if indexes else None
    return sorted(indexes, key=lambda i: (-sum(bool(i.find(n)) for n in names), i is not own))


def contents_digest(rows: Iterable[Row]) -> str:
    """Of the photos that a file names, so that editing a caption does not lose its split."""
    return hashlib.sha256("\n".join(sorted({row.image for row in rows})).encode()).hexdigest()


def _group_of(rows: Sequence[Row], names: ColumnNames) -> str:
    if not names.group:
        return rows[0].image
    groups = {row.group.casefold() for row in rows} - {""}
    if len(groups) != 1:
        raise DataError(
            f"{rows[0]}: {rows[0].image} has {len(groups)} values of {names.group!r}. Give it one."
        )
    return groups.pop()


def _locate(row: Row, indexes: Sequence[PhotoIndex], notices: Notices) -> Path | None:
    paths = next(filter(None, (index.find(row.image) for index in indexes)), [])
    if len(paths) == 1:
        return paths[0]
    if paths:
        notices.add("Skipped, ambiguous photo", row, f"{row.image} is {paths[0]} or {paths[1]}")
    else:
        notices.add("Skipped, missing photo", row, row.image)
    return None
