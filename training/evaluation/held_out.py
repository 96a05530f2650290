"""Find a caption file's held-out photos again, as training split them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from swincap.bundles.manifest import Head, SeededSplit
from training.data import splits
from training.data.corpus import Example, with_dev
from training.data.photo_check import check_photos
from training.data.readers import read_captions
from training.data.readers.rows import ColumnNames
from training.data.sources import contents_digest, gather
from training.errors import DataError

_log = logging.getLogger(__name__)


def held_out(
    manifest: Head,
    source: Path,
    folders: Sequence[Path],
    names: ColumnNames,
    split: str | None,
    cache: Path,
) -> tuple[str, list[Example]]:
    """A split's name and photos. With none asked for: the test split, or all of a file with none.

    A file that training split by seed is split the same way again.
    """
    rows = read_captions(source, names)
    seeded = manifest.seeded_splits.get(contents_digest(rows))
    if contents_digest(rows) in manifest.cross_validated:
        _log.warning(
            "The model trained on every photo of %s, so these scores flatter it. Its card has the "
            "scores from cross-validation.",
            source,
        )
    given = set(splits.given_splits(source, rows).values())
    if seeded:
        grouped = replace(names, group=seeded.group_column)
        corpus = gather([source], folders, grouped, "random", seeded.seed)
    else:
        corpus = gather([source], folders, names, "given" if given else "none")
    if split is None:
        split = "test" if seeded else splits.most_held_out(given) if given else "all"
    elif split != "all":
        split = splits.split_named(split, "--split")
        if not seeded and not given:
            _log.warning("%s has no splits, so all of its photos are scored.", source)
            split = "all"
    if split == "dev" and not corpus.part("dev"):
        draw = manifest.drawn_dev or SeededSplit(seed=0)  # format 1 does not say
        corpus = with_dev(gather([source], folders, replace(names, group=draw.group_column)), draw)
    if split != "all":
        corpus = replace(corpus, examples=corpus.part(split))
    if not corpus.examples:
        raise DataError(f"{source} has no photos in the {split} split. Try --split all.")
    corpus = check_photos(corpus, cache)
    corpus.notices.log()
    return split, corpus.examples
