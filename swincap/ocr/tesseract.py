"""Vietnamese through the Tesseract program, where it is installed with that language."""

import functools
import io
import logging
import os
import subprocess
import unicodedata
from collections.abc import Sequence

from PIL import Image, ImageOps

from swincap.ocr.lines import Word

_SECONDS = 30
_MARGIN = 12  # pixels
_log = logging.getLogger(__name__)


@functools.cache
def reads_vietnamese() -> bool:
    try:
        return "vie" in _run("--list-langs").split()
    except (OSError, subprocess.SubprocessError):
        return False


def read_vietnamese(lines: Sequence[Image.Image]) -> list[list[Word]]:
    """The words of each line, which is dark on white. There are none if Tesseract fails."""
    words: list[list[Word]] = [[] for _ in lines]
    if not lines or not reads_vietnamese():
        return words
    first, *others = (ImageOps.expand(line, _MARGIN, "white") for line in lines)
    first.save(pages := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    options = "stdin stdout -l vie --psm 7 --dpi 300 -c tessedit_create_tsv=1".split()
    try:
        table = _run(*options, given=pages.getvalue())
    except (OSError, subprocess.SubprocessError) as error:
        _log.warning("Tesseract failed, so Vietnamese words are marked as unreadable: %s", error)
        return words
    for row in table.split("\n"):
        if row.startswith("5\t"):  # the level of words
            _, page, *_, left, _, width, _, percent, text = row.split("\t")
            index, text = int(page) - 1, unicodedata.normalize("NFC", text.strip())
            start, whole = int(left) - _MARGIN, lines[index].width
            probabilities = [max(0, float(percent)) / 100] * len(text)
            words[index].append(
                Word(text, probabilities, start / whole, (start + int(width)) / whole)
            )
    return words


def _run(*arguments: str, given: bytes = b"") -> str:
    """On one thread, while the caller's waits."""
    return subprocess.run(
        ["tesseract", *arguments],
        input=given,
        capture_output=True,
        check=True,
        timeout=_SECONDS,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    ).stdout.decode(errors="replace")
