"""Which file is a photo's sidecar. `trip.xmp` may belong to any file named `trip`."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from app.folders.xmp.packet import Xmp
from app.folders.xmp.record import read_record
from swincap.formats.raw import RAW_SUFFIXES
from swincap.images import SUFFIXES

_MARK = "photoshop:SidecarForExtension"
_FILMS = frozenset(".mp4 .m4v .mov .avi .mkv .webm .mts .m2ts .mpg .mpeg .wmv .3gp .mxf".split())
_BESIDE_RAW = frozenset(".jpg .jpeg .heic .heif .hif".split())  # what a camera saves with it


def sidecar_names(photo: str) -> Iterator[str]:
    """In the order in which programs look for them."""
    yield from (f"{photo}.xmp", f"{photo}.XMP")
    stem = os.path.splitext(photo)[0]
    yield from (f"{stem}.xmp", f"{stem}.XMP")


def ending_of(photo: str) -> str:
    return ending if (ending := photo.rpartition(".")[2]).isalnum() else ""


class Sidecars:
    def __init__(self) -> None:
        self._suffixes_in = functools.lru_cache(16)(_suffixes_in)

    def name_of(self, photo: Path) -> Path:
        """The first that exists, or else the one to make."""
        return Path(next(filter(os.path.lexists, sidecar_names(str(photo))), f"{photo}.xmp"))

    def open(self, photo: Path) -> tuple[Path, Xmp]:
        """The file to write, and what it starts from. Raises for one that cannot be read.

        Programs prefer `trip.png.xmp` to `trip.xmp`. So where the latter may be about this picture
        but is not its alone, the new sidecar starts as a copy of it, and hides nothing.
        """
        file, own = self.name_of(photo), Path(f"{photo}.xmp")
        if not file.exists():
            return file, Xmp()
        if file.stem == photo.name:
            return file, Xmp.read(file)
        if file.with_suffix("").is_file():  # clip.mp4.xmp, beside the thumbnail clip.mp4.jpg
            return own, Xmp()
        xmp, suffix = Xmp.read(file), photo.suffix.lower()
        others = self._suffixes_in(photo.parent)[photo.stem] - {suffix}
        twins = {each for each in others if _are_one_shot(suffix, each)}
        owners = {f".{each.lower()}" for mark in xmp.values(_MARK) for each in mark.split("+")}
        if not owners and (record := read_record(xmp)):
            owners = {f".{each.lower()}" for each in record.embedded_keywords} & {suffix, *others}
            owners |= {suffix} if owners & twins else set()
        if suffix in owners or (not owners and others == twins and not _is_a_films(xmp)):
            return file, xmp
        if (owners and not owners & twins) or _is_a_films(xmp):
            return own, Xmp()
        xmp.remove(_MARK)
        return own, xmp


def _is_a_films(xmp: Xmp) -> bool:
    is_video = "".join(xmp.values("dc:format")).startswith("video/")
    return is_video or xmp.has("xmpDM:duration") or xmp.has("xmpDM:videoFrameRate")


def _are_one_shot(*suffixes: str) -> bool:
    return bool(RAW_SUFFIXES.intersection(suffixes) and _BESIDE_RAW.intersection(suffixes))


def _suffixes_in(folder: Path) -> dict[str, set[str]]:
    """Those of the photos and films, by stem."""
    found, wanted = defaultdict[str, set[str]](set), SUFFIXES | RAW_SUFFIXES | _FILMS
    for stem, suffix in map(os.path.splitext, os.listdir(folder)):
        if suffix.lower() in wanted:
            found[stem].add(suffix.lower())
    return found
