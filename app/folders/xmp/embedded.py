"""The descriptions and keywords inside photos of any format, as ExifTool reads them.

ExifTool runs as a program of its own, so its licence does not reach swincap. It never writes here.
"""

import base64
import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.folders.xmp.placeholders import is_machine_comment, is_placeholder
from swincap.errors import SwincapError

_DESCRIPTIONS = (
    "XMP-dc:Description* XMP-tiff:ImageDescription* IPTC:Caption-Abstract EXIF:ImageDescription "
    "EXIF:XPComment EXIF:XPTitle EXIF:XPSubject EXIF:UserComment XMP-exif:UserComment "
    "PNG:Description"
).split()
_KEYWORDS = {  # each with the sidecar's list that would hide it
    "XMP-digiKam:TagsList": "digiKam:TagsList",
    "XMP-lr:HierarchicalSubject": "lr:hierarchicalSubject",
    "XMP-dc:Subject": "dc:subject",
    "IPTC:Keywords": "dc:subject",
    "EXIF:XPKeywords": "dc:subject",
}
_LIST_OF = {tag.partition(":")[2]: name for tag, name in _KEYWORDS.items()}
# With -b, a text that is not UTF-8 comes as its bytes. -a and -G4 give every copy of a tag.
_FLAGS = ["-config", "", "-json", "-b", "-a", "-G4", "-charset", "iptc=utf8"]
_TAGS = [f"-{tag}" for tag in [*_DESCRIPTIONS, *_KEYWORDS, "Make", "Model", "Error", "Warning"]]
# The warnings after which a description or a keyword may have gone unread.
_UNREAD = re.compile(
    r"XMP format|(Bad|Invalid|Error \w+|Incomplete|Truncated|Corrupted|Malformed|Missing)"
    r".*\b(XMP|IPTC|IFD0|EXIF|APP1|APP13|Photoshop)\b|JPEG format error|Unsupported file type"
)
_NOT_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML forbids them
_BATCH = 100  # photos for each start of the program, which takes longer than reading them
_SECONDS = 300


@dataclass
class Embedded:
    descriptions: list[str] = field(default_factory=list)  # people's, with no placeholder
    lists: dict[str, list[str]] = field(default_factory=dict)  # of keywords, by XMP's names
    has_image_description: bool = False  # even a blank one, since Immich would show that
    has_placeholder: bool = False  # as that one
    error: str = ""  # why they could not be read


def require_exiftool() -> None:
    if not shutil.which("exiftool"):
        raise SwincapError(
            "--format xmp needs the program exiftool, to see what people wrote inside each photo. "
            "Install it, such as with `apt install libimage-exiftool-perl`."
        )


def read_embedded(photos: Iterable[Path]) -> Iterator[tuple[Path, Embedded]]:
    """In order, and a batch ahead."""
    waiting = iter(photos)
    while batch := list(itertools.islice(waiting, _BATCH)):
        # An absolute path cannot pass for a flag.
        names = [os.path.join(os.getcwd(), each) for each in batch]
        found = _read([name for name in names if os.path.isfile(name)])
        for photo, name in zip(batch, names, strict=True):
            yield photo, found.get(Path(name)) or Embedded(error="exiftool gave no answer")


def _read(names: list[str]) -> dict[Path, Embedded]:
    """A batch that fails is halved, so that the photo at fault fails alone."""
    if not names:
        return {}
    command = ["exiftool", *_FLAGS, *_TAGS, *names]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=False
        )
        files = json.loads(done.stdout.decode(errors="replace"), parse_int=str, parse_float=str)
    except (ValueError, subprocess.TimeoutExpired):
        half = len(names) // 2
        return _read(names[:half]) | _read(names[half:]) if half else {}
    return {Path(os.fsdecode(_bytes(each.pop("SourceFile")))): _parse(each) for each in files}


def _parse(fields: dict[str, Any]) -> Embedded:
    tags = defaultdict[str, list[str]](list)
    for name, value in fields.items():
        tags[name.rpartition(":")[2]] += map(_text, value if isinstance(value, list) else [value])
    unread = [each for each in tags.pop("Warning", []) if _UNREAD.match(each)]
    if errors := tags.pop("Error", []) + unread:
        return Embedded(error=errors[0])
    makes, models = tags.pop("Make", []), tags.pop("Model", [])
    camera = {*makes, *models, " ".join(makes[:1] + models[:1])}
    found = Embedded(has_image_description="ImageDescription" in tags)
    for name, texts in tags.items():
        if name == "XPKeywords":
            texts = [each.strip() for text in texts for each in text.split(";")]
        elif name == "UserComment":
            texts = [each for each in texts if not is_machine_comment(each)]
        if name not in _LIST_OF:
            found.descriptions += [t for t in texts if t not in camera and not is_placeholder(t)]
        elif any(texts):
            found.lists.setdefault(_LIST_OF[name], []).extend(filter(None, texts))
    shown_first = tags.get("ImageDescription", [])
    found.has_placeholder = bool(shown_first) and not {*shown_first} & {*found.descriptions}
    return found


def _text(value: object) -> str:
    """EXIF and IPTC seldom say their encoding. What is not UTF-8 is read as Windows wrote it."""
    data = _bytes(str(value))
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return _NOT_TEXT.sub("", text).strip()


def _bytes(value: str) -> bytes:
    if value.startswith("base64:"):
        with contextlib.suppress(ValueError):
            return base64.b64decode(value.removeprefix("base64:"), validate=True)
    return value.encode(errors="replace")
