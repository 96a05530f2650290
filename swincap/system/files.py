"""Users' files, as both commands read them."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from swincap.errors import SwincapError


def read_text(file: Path) -> str:
    """In the encodings that editors and Excel save: UTF-8, UTF-16 or Windows-1252."""
    match = charset_normalizer.from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise SwincapError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return str(match)


def files_under(folder: Path) -> Iterator[Path]:
    """In a fixed order, and without hidden ones, such as the `._` files that macOS adds."""
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=_report, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith("."))
        if real not in seen:
            yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        seen.add(real)


def _report(error: OSError) -> None:
    logging.getLogger(__name__).warning("Skipped %s: %s.", error.filename, error.strerror)
