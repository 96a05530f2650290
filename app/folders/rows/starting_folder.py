"""The folder from which a file's relative paths start, wherever a later run is started."""

import os
from collections.abc import Sequence
from pathlib import Path

Sample = Sequence[tuple[str, int | None]]  # relative paths, each with its photo's size if known


def find_start(sample: Sample, recorded: Sequence[str], near: Sequence[str]) -> str | None:
    """A recorded folder must hold one of the photos. One at or above `near` must hold most."""
    for folder in recorded:
        if any(_is_there(folder, *each) for each in sample):
            return folder
    if folder_with_most := holding_most(sample, near):
        return folder_with_most
    if recorded:
        return next(filter(os.path.isdir, recorded), recorded[0])
    # Most of the photos may have been deleted, while their albums are still there.
    albums = [os.path.dirname(os.path.normpath(name)) for name, _ in sample]
    return holding_most([(each, None) for each in albums], near)


def holding_most(sample: Sample, near: Sequence[str]) -> str | None:
    """The folder, at or above those `near`, that has over half of the sample, and most of it."""
    folders = dict.fromkeys(str(each) for path in map(Path, near) for each in (path, *path.parents))
    counts = {folder: sum(_is_there(folder, *each) for each in sample) for folder in folders}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > len(sample) else None


def _is_there(folder: str, name: str, size: int | None) -> bool:
    """Cameras give the same names in every album, so the size must fit too."""
    try:
        return bool(name) and size in (os.stat(os.path.join(folder, name)).st_size, None)
    except (OSError, ValueError):
        return False
