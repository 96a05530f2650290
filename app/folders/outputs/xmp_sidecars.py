"""Captions and keywords in XMP sidecars, beside what people and other programs put there.

A sidecar records what swincap wrote in it, so that a later run replaces that and nothing else.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, IptcImagePlugin

from app.folders.listing import Listing, Stamp, place_of
from app.folders.outputs.output import Output
from app.folders.xmp import Xmp
from swincap.captions.answer import Caption, ModelInfo
from swincap.captions.tags import keywords_of
from swincap.system.atomic import partial_of
from swincap.system.commands import note

_DESCRIPTION = "dc:description"
# Each list of keywords, its kind of array, and what parts the levels of a hierarchy in it.
_LISTS = {
    "digiKam:TagsList": ("rdf:Seq", "/"),
    "lr:hierarchicalSubject": ("rdf:Bag", "|"),
    "dc:subject": ("rdf:Bag", None),
}
_OUR_CAPTION, _OUR_TAGS, _SOURCES = "swincap:caption", "swincap:tags", "swincap:sources"
_IPTC_KEYWORDS, _IPTC_CAPTION = (2, 25), (2, 120)
_USUAL_BYTES, _MAX_BYTES = 2**14, 64 * 2**20


class XmpSidecars(Output):
    def __init__(self, settings: str, *, overwrite: bool, sync: bool, withhold: bool) -> None:
        self._settings, self._overwrite = f"{settings} {withhold}", overwrite
        self._sync, self._withhold = sync, withhold

    def resume(self, listing: Listing, model: ModelInfo) -> None:
        self._listing = listing
        self._run = hashlib.sha256(f"{model.digest} {self._settings}".encode()).hexdigest()[:8]
        if not self._overwrite:
            listing.remove_if(self._is_done)

    def write(self, photo: Path, result: Caption) -> bool:
        file = Path(os.path.realpath(_sidecar_of(str(photo))))
        try:
            xmp = _read(file) if file.exists() else Xmp()
            withheld = self._withhold and result.low_confidence
            caption, embedded = "" if withheld else result.caption, _embedded(photo)
            _merge(xmp, embedded, caption, keywords_of(result), overwrite=self._overwrite)
            # photo.jpg and photo.cr2 may share photo.xmp.
            own = self._source(str(photo), self._listing.stamp_of(photo))
            others = [e for e in _split(xmp, _SOURCES) if e.split(":")[0] != own.split(":")[0]]
            xmp.set_value(_SOURCES, "|".join([*others, own]))
            _write(file, bytes(xmp))
        except (OSError, ValueError) as error:
            note(f"Left {file} alone: {getattr(error, 'strerror', None) or error}.")
            return False
        return True

    def finish(self) -> None:
        """A lost photo's sidecar goes only if nothing in it is anyone else's."""
        removed = 0
        for file in self._listing.orphans if self._sync else []:
            with contextlib.suppress(OSError, ValueError):
                if self._listing.has_lost(place_of(file)) and (xmp := _read(file)).values(_SOURCES):
                    _merge(xmp, Xmp(), "", [], overwrite=False)
                    xmp.remove(_SOURCES)
                    if xmp.is_empty:
                        file.unlink()
                        removed += 1
        if removed:
            note(f"Removed {removed} sidecars of photos that are gone.")

    def _source(self, photo: str, stamp: Stamp) -> str:
        """In whole seconds, which a copy to another disk keeps."""
        ending = ending if (ending := photo.rpartition(".")[2]).isalnum() else ""
        return f"{ending}:{stamp.size}:{stamp.modified // 10**9}:{self._run}"

    def _is_done(self, photo: str, stamp: Stamp) -> bool:
        for name in _sidecar_names(photo):
            try:
                with open(name, "rb", buffering=0) as file:
                    head = file.read(_USUAL_BYTES)
                    source = self._source(photo, stamp).encode()
                    return source in head or source in head + file.read(_MAX_BYTES)
            except FileNotFoundError:
                continue
            except OSError:
                break
        return False


def _merge(xmp: Xmp, embedded: Xmp, caption: str, tags: list[str], *, overwrite: bool) -> None:
    """Programs prefer a sidecar to what is `embedded` in the photo, so it must not hide that."""
    theirs = set(xmp.values(_DESCRIPTION) + embedded.values(_DESCRIPTION)) - {
        *xmp.values(_OUR_CAPTION)
    }
    if not theirs or (overwrite and caption):
        xmp.set_text(_DESCRIPTION, caption)
        xmp.set_value(_OUR_CAPTION, caption)
    ours = _split(xmp, _OUR_TAGS)
    for name, (container, _) in _LISTS.items():
        xmp.edit_array(name, container, [], remove=ours)
    paths = _keywords(xmp) or _keywords(embedded)
    known = {path[-1].casefold() for path in paths}
    added = [tag for tag in tags if tag.casefold() not in known]
    for name, (container, mark) in _LISTS.items():
        # Immich reads the first of these lists that is there, so a new one starts with the others.
        carried = [] if xmp.values(name) or not added else [*paths]
        xmp.edit_array(
            name, container, [*(mark.join(p) if mark else p[-1] for p in carried), *added]
        )
    xmp.set_value(_OUR_TAGS, "|".join(added))


def _keywords(xmp: Xmp) -> list[list[str]]:
    """Each with the levels above it. A flat list may repeat those levels."""
    paths = list[list[str]]()
    for name, (_, mark) in _LISTS.items():
        levels = {level for path in paths for level in path}
        each = (value.split(mark) if mark else [value] for value in xmp.values(name))
        paths += [path for path in each if path[-1] not in levels]
    return paths


def _embedded(photo: Path) -> Xmp:
    """The photo's own XMP, or else its IPTC caption and keywords."""
    xmp = Xmp()
    with (
        contextlib.suppress(Exception),  # metadata can be corrupt in any way
        Image.open(photo, formats=["JPEG", "PNG", "TIFF", "WEBP"]) as image,
    ):
        if packet := image.info.get("xmp"):
            return Xmp(packet.rstrip(b"\0"))
        iptc = IptcImagePlugin.getiptcinfo(image) or {}
        for key, name in {_IPTC_KEYWORDS: "dc:subject", _IPTC_CAPTION: _DESCRIPTION}.items():
            found = iptc.get(key) or []
            texts = [found] if isinstance(found, bytes) else found
            xmp.edit_array(name, "rdf:Bag", [each.decode(errors="replace") for each in texts])
    return xmp


def _split(xmp: Xmp, name: str) -> list[str]:
    return [part for value in xmp.values(name) for part in value.split("|")]


def _sidecar_names(photo: str) -> Iterator[str]:
    yield from (f"{photo}.xmp", f"{photo}.XMP")
    stem = os.path.splitext(photo)[0]
    yield from (f"{stem}.xmp", f"{stem}.XMP")


def _sidecar_of(photo: str) -> str:
    return next(filter(os.path.lexists, _sidecar_names(photo)), f"{photo}.xmp")


def _read(file: Path) -> Xmp:
    if not file.is_file() or file.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it is not a file of at most {_MAX_BYTES >> 20} MiB")
    return Xmp(file.read_bytes())


def _write(file: Path, data: bytes) -> None:
    with partial_of(file) as partial:
        with partial.open("wb") as stream:
            stream.write(data)
            if file.exists():  # it may hold people's work, which a power cut must not take
                stream.flush()
                os.fsync(stream.fileno())
                shutil.copymode(file, partial)
                with contextlib.suppress(OSError, AttributeError):  # for root alone, off Windows
                    os.chown(partial, file.stat().st_uid, file.stat().st_gid)
        partial.replace(file)
