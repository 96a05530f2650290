"""From the name that a caption file gives a photo to the photo on disk."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from swincap.images import SUFFIXES
from swincap.system.files import files_under
from training.errors import DataError


class PhotoIndex:
    """Forgives what spreadsheets and other systems do to a name.

    That is: another letter case, backslashes, more or fewer folders, no extension, and the
    leading zeros gone from a number.
    """

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise DataError(f"There is no folder of photos {folder}.")
        self._exact: dict[str, Path] = {}
        self._by_tail: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_whole: defaultdict[str, list[Path]] = defaultdict(list)
        for path in files_under(folder):
            name = path.relative_to(folder).as_posix()
            self._exact[name] = path
            whole = _plain(name)
            self._by_whole[whole].append(path)  # of any type, such as a RAW file named in full
            if path.suffix.lower() in SUFFIXES:
                stem = whole.rpartition(".")[0]
                for key in {*_tails(whole), *_tails(stem), _number(stem.rpartition("/")[2])}:
                    self._by_tail[key].append(path)

    def find(self, name: str) -> list[Path]:
        """More than one path means that the name is ambiguous.

        The name must end the photo's path, or the path must end the name: a/1.jpg is never b/1.jpg.
        """
        if name in self._exact:
            return [self._exact[name]]
        plain = _plain(name)
        matches = [
            self._by_whole.get(plain),
            self._by_tail.get(plain),
            self._by_tail.get(_number(plain)),
            *map(self._by_whole.get, _tails(plain)),
        ]
        return next(filter(None, matches), [])


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold().removeprefix("./")


def _tails(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _number(name: str) -> str:
    digits = re.fullmatch(r"0*(\d+)(\.0)?", name)
    return digits[1] if digits else name
