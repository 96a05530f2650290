"""A sidecar brought in line with its record, its photo and what people have done since."""

from app.folders.xmp.darktable import undo_darktable, words_in
from app.folders.xmp.descriptions import merge_descriptions
from app.folders.xmp.embedded import Embedded
from app.folders.xmp.keywords import merge_keywords
from app.folders.xmp.packet import Xmp
from app.folders.xmp.record import Record, new_record


def first_record(xmp: Xmp) -> Record:
    record = new_record()
    record.known_to_darktable = sorted(words_in(xmp))
    return record


def merge(
    xmp: Xmp, record: Record, embedded: Embedded | None, ending: str, *, overwrite: str = ""
) -> None:
    """Changes both. A new property needs a field in `Answer`, and a line here that writes it."""
    if record.checksum or record.captions or record.lists:  # swincap has written here before
        undo_darktable(xmp, record)
    merge_descriptions(xmp, record, embedded, ending, overwrite=overwrite)
    merge_keywords(xmp, record, embedded, ending)
