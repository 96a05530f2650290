"""What swincap keeps in a sidecar, to tell its own words from people's and to see their edits."""

import json
import re
import zlib

from pydantic import BaseModel

from app.folders.xmp.packet import Xmp

_PROPERTY, _FORMAT = "swincap:record", 2
_ITEM = re.compile(rb"<rdf:li[^>]*>([^<]+)</")

Keyword = tuple[str, ...]  # with the levels above it in its hierarchy


class Answer(BaseModel):
    """What one model says of the photo, whether or not the sidecar shows it."""

    language: str
    caption: str = ""
    tags: list[str] = []
    # By the photo's extension, since a RAW file and its JPEG may share a sidecar: the photo's
    # size and time, and the model's version with the options.
    sources: dict[str, str] = {}


class Record(BaseModel):
    """Words that may have left the sidecar are kept as fingerprints, so they cannot be read."""

    format: int
    checksum: str = ""
    answers: dict[str, Answer] = {}  # by the model's name, with the latest last

    # The sidecar as the last run left it.
    lists: dict[str, list[str]] = {}
    descriptions: dict[str, str] = {}

    keywords: list[Keyword] = []  # what those lists stand for
    own_keywords: list[str] = []  # those that came from a model
    copied_keywords: list[str] = []  # those that came from the photo
    deleted_keywords: list[str] = []  # fingerprints
    embedded_keywords: dict[str, list[str]] = {}  # fingerprints, by the photo's extension

    language: str = ""  # of the default description
    captions: list[str] = []  # fingerprints of every caption that swincap gave
    deleted_languages: list[str] = []
    copied_description: str = ""  # the fingerprint of what swincap put in tiff:ImageDescription
    embedded_descriptions: dict[str, list[str]] = {}  # fingerprints, by the photo's extension
    overwritten: list[str] = []  # those of them that --overwrite set aside

    known_to_darktable: list[str] = []  # fingerprints


def new_record() -> Record:
    return Record(format=_FORMAT)


def read_record(xmp: Xmp) -> Record | None:
    """Raises ValueError where there is one that cannot be trusted."""
    if not (values := xmp.values(_PROPERTY)):
        return None
    try:
        is_later = json.loads(values[0])["format"] > _FORMAT
        record = None if is_later else Record.model_validate_json(values[0])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"its {_PROPERTY} is corrupt. Delete that property") from None
    if is_later:
        raise ValueError("a later swincap wrote it. Upgrade swincap")
    return record


def write_record(xmp: Xmp, record: Record | None) -> None:
    """Last of all, since the checksum is of the finished sidecar."""
    xmp.remove(_PROPERTY)
    if record:
        record.checksum = checksum_of(bytes(xmp)).decode()
        xmp.set_value(_PROPERTY, record.model_dump_json(exclude_defaults=True))


def checksum_of(sidecar: bytes) -> bytes:
    """Of every keyword and description, with no parsing. A new rating or layout leaves it alone."""
    return b"crc-%08x" % zlib.crc32(b"<".join(sorted(_ITEM.findall(sidecar))))
