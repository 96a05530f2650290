"""Users' files, as both commands read them."""

import logging
import operator
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import charset_normalizer

from swincap.errors import SwincapError

# Of Synology, QNAP, Windows, macOS's archives, Linux and Lightroom.
_OTHER_PROGRAMS = re.compile(
    r"^(@eaDir|@tmp|#recycle|#snapshot|@Recycle|@Recently-Snapshot|@__thumb|@Transcode"
    r"|\$RECYCLE\.BIN|System Volume Information|__MACOSX|lost\+found)$|\.lrdata$|\.lrcat-data$",
    re.IGNORECASE,
)


def read_text(file: Path) -> str:
    """In the encodings that editors and Excel save: UTF-8, UTF-16 or Windows-1252."""
    matches = charset_normalizer.from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"])
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
    if match is None:
        raise SwincapError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return str(match)


def files_under(folder: Path) -> Iterator[Path]:
    return (Path(file.path) for _, _, files in walk(folder) for file in files)


def walk(
    top: Path, on_error: Callable[[OSError], None] | None = None, passed: Counter[str] | None = None
) -> Iterator[tuple[str, list[os.DirEntry[str]], list[os.DirEntry[str]]]]:
    """As `os.walk`, but in a fixed order, through links, and with entries that keep their `stat`.

    It leaves out hidden files, such as the `._` ones that macOS adds, and the folders in which
    other programs keep thumbnails and deleted files. Those it counts in `passed`.
    """
    seen, waiting = set(), [os.fspath(top)]
    while waiting:
        if (real := os.path.realpath(parent := waiting.pop())) in seen:
            continue
        seen.add(real)
        folders, files = list[os.DirEntry[str]](), list[os.DirEntry[str]]()
        try:
            with os.scandir(parent) as entries:
                shown = [each for each in entries if each.name[0] != "."]
        except OSError as error:
            (on_error or report_skipped)(error)
            continue
        for entry in sorted(shown, key=operator.attrgetter("name")):
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                files.append(entry)
            elif not (theirs := _OTHER_PROGRAMS.search(entry.name)):
                folders.append(entry)
            elif passed is not None:
                passed[f"{theirs[0]} folder"] += 1
        yield parent, folders, files
        waiting += [each.path for each in reversed(folders)]


def report_skipped(error: OSError) -> None:
    logging.getLogger(__name__).warning("Skipped %s: %s.", error.filename, error.strerror)
