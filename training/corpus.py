"""Caption files and folders of photos, joined into examples that each know their split."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from swincap.commands import progress_bar
from swincap.errors import ImageError
from swincap.hardware import usable_cores
from swincap.images import read_photo
from swincap.manifest import SeededSplit
from swincap.parallel import map_chunks
from training import splits
from training.errors import DataError
from training.notices import Notices
from training.photo_index import PhotoIndex
from training.readers import ColumnNames, Row, read_captions

# As in a recipe, and `given-only`, under which a file with no splits of its own is all train.
SplitMethod = Literal["given", "given-only", "random", "none"]


@dataclass(frozen=True)
class Example:
    """A photo with all of its captions, so that no split can part them."""

    path: Path
    rows: list[Row]
    split: str
    group: str
    identity: str = ""  # of the picture, whatever its name; set by `check_photos`

    @property
    def references(self) -> list[str]:
        return [row.caption for row in self.rows]


@dataclass
class Corpus:
    examples: list[Example] = field(default_factory=list)
    seeded: dict[str, SeededSplit] = field(default_factory=dict)
    notices: Notices = field(default_factory=Notices)

    def part(self, split: str) -> list[Example]:
        return [example for example in self.examples if example.split == split]


def gather(
    sources: Sequence[Path],
    folders: Sequence[Path],
    names: ColumnNames,
    method: SplitMethod = "given",
    seed: int = 0,
) -> Corpus:
    """Reads no photo, so that a file that cannot be understood stops a run at once."""
    tables = [read_captions(source, names) for source in sources]
    indexes = [PhotoIndex(folder) for folder in folders]
    corpus = Corpus()
    for position, (source, rows) in enumerate(zip(sources, tables, strict=True)):
        photos: defaultdict[str, list[Row]] = defaultdict(list)
        for row in corpus.notices.usable(rows):
            photos[row.image].append(row)
        groups = {name: _group_of(rows, names) for name, rows in photos.items()}
        given: dict[str, str] = {}
        if method in ("given", "given-only"):
            named = splits.split_in_name(source) if len(sources) > 1 else None
            given = splits.given_splits(source, rows) or (
                dict.fromkeys(photos, named) if named else {}
            )
        if not given and method in ("given", "random"):
            drawn = splits.seeded_splits(groups.values(), seed)
            given = {name: drawn[group] for name, group in groups.items()}
            corpus.seeded[contents_digest(rows)] = SeededSplit(seed=seed, group_column=names.group)
        # Two data sets may each have a 1.jpg, so a file looks first in its own folder.
        own = indexes[position % len(indexes)] if indexes else None
        ranked = sorted(
            indexes, key=lambda i: (-sum(bool(i.find(n)) for n in photos), i is not own)
        )
        ranked = ranked or [PhotoIndex(source if source.is_dir() else source.parent)]
        found = [
            Example(path, photos[name], given.get(name, "train"), groups[name])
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


def check_photos(corpus: Corpus) -> Corpus:
    """Skip the photos that cannot be read, and merge those that are the same picture."""

    def identify(chunk: list[Example]) -> list[str | ImageError]:
        return [_identity(example.path) for example in chunk]

    merged: dict[str, Example] = {}
    with progress_bar() as bar:
        results = map_chunks(identify, corpus.examples, 16, usable_cores())
        tracked = bar.track(results, len(corpus.examples), description="Checking photos")
        for example, result in zip(corpus.examples, tracked, strict=True):
            if isinstance(result, ImageError):
                detail = f"{example.path.name}: {result}"
                corpus.notices.add("Skipped, unreadable photo", example.rows[0], detail)
            elif twin := merged.get(result):
                split = splits.most_held_out([twin.split, example.split])
                merged[result] = replace(twin, rows=twin.rows + example.rows, split=split)
            else:
                merged[result] = replace(example, identity=result)
    if not merged:
        corpus.notices.log()
        raise DataError("None of the photos can be read.")
    return replace(corpus, examples=list(merged.values()))


def _identity(path: Path) -> str | ImageError:
    try:
        return hashlib.sha256(read_photo(path, 224).pixels.tobytes()).hexdigest()[:32]
    except ImageError as error:
        return ImageError(str(error))
