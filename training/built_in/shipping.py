"""What a built-in bundle needs in the store: its sources on its card, and files that it shares."""

import contextlib
import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from swincap.bundles.manifest import ATTENTION, CARD, MANIFEST, TAGGER, TAGS
from swincap.bundles.reading import read_summary
from swincap.bundles.store import bundles_in
from training.built_in.sets import Photo
from training.built_in.settings import Source


def source_rows(used: Sequence[Photo], sources: Mapping[str, Source]) -> list[str]:
    counts = Counter(each.source for each in used)
    return [
        f"| {counts[name]:,} photos from {each.origin} | {each.credit} | {each.terms} |"
        for name, each in sources.items()
        if counts[name]
    ]


def kinds_row(folder: Path) -> list[str]:
    """As `make kinds` last wrote it on the card of the bundle that is being replaced."""
    card = (folder / CARD).read_text("utf-8") if (folder / CARD).exists() else ""
    return re.findall(r"(?m)^\| For kinds: .*", card)


def share_files(folder: Path, other: Path) -> None:
    """Delete those that are the same in the bundle beside it."""
    own, others = (read_summary(each).head.files for each in (folder, other))
    rewrite_manifest(folder, files_from=other.name)
    for name, _ in own.items() & others.items():
        (folder / name).unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[None]:
    """The bundles that take files from this one keep working, with copies of any that change."""
    heads = {other: read_summary(other).head for other in bundles_in(folder.parent).values()}
    heads = {other: head for other, head in heads.items() if head.files_from == folder.name}
    for other, head in heads.items():
        for name in head.files:
            if head.architecture == ATTENTION and not (other / name).exists():
                shutil.copyfile(folder / name, other / name)
    yield
    for other, head in heads.items():
        (share_files if head.architecture == ATTENTION else _follow_tagger)(other, folder)


def _follow_tagger(folder: Path, other: Path) -> None:
    """For a bundle that takes only its tags from the other, as en-detailed does from en."""
    head, others = read_summary(folder).head, read_summary(other).head.files
    if (files := head.files | {name: others[name] for name in (TAGGER, TAGS)}) != head.files:
        rewrite_manifest(folder, files=files)


def rewrite_manifest(folder: Path, **changes: object) -> None:
    fields = json.loads((folder / MANIFEST).read_bytes()) | changes
    (folder / MANIFEST).write_text(json.dumps(fields, indent=2, ensure_ascii=False) + "\n", "utf-8")
