"""Users' files, as both commands read them."""

import codecs
import io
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


def lines_of(file: Path) -> Iterator[str]:
    """As `read_text`, with each line's own ending. A file in UTF-8 is never held whole."""
    with file.open("rb") as stream:
        decoder = codecs.getincrementaldecoder("utf-8")()  # which allows a character cut short
        try:
            while block := stream.read(2**20):
                decoder.decode(block)
        except UnicodeDecodeError:
            yield from io.StringIO(read_text(file), newline="")
            return
    with file.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
        yield from text


def files_under(folder: Path) -> Iterator[Path]:
    return (Path(file.path) for _, _, files in walk(folder) for file in files)


def walk(
    top: Path,
    on_error: Callable[[OSError], None] | None = None,
    passed: Counter[str] | None = None,
    on_hidden: Callable[[os.DirEntry[str]], None] = lambda _: None,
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
                listed = sorted(entries, key=operator.attrgetter("name"))
        except OSError as error:
            (on_error or report_skipped)(error)
            continue
        for entry in listed:
            if entry.name[0] == ".":
                on_hidden(entry)
            elif not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                files.append(entry)
            elif not (theirs := _OTHER_PROGRAMS.search(entry.name)):
                folders.append(entry)
            elif passed is not None:
                passed[f"{theirs[0]} folder"] += 1
        yield parent, folders, files
        waiting += [each.path for each in reversed(folders)]


def report_skipped(error: OSError) -> None:
    logging.getLogger(__name__).warning("Skipped %s: %s.", error.filename, error.strerror)
