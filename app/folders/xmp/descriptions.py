"""The models' captions as descriptions, one for each language, wherever they hide no person's."""

from app.folders.run import fingerprint
from app.folders.xmp.embedded import Embedded
from app.folders.xmp.packet import DEFAULT, DESCRIPTION, Xmp
from app.folders.xmp.placeholders import is_placeholder
from app.folders.xmp.record import Record

# Immich shows this, or the photo's EXIF field of the same name, before the description.
_IMAGE_DESCRIPTION = "tiff:ImageDescription"


def merge_descriptions(
    xmp: Xmp, record: Record, embedded: Embedded | None, ending: str, *, overwrite: str = ""
) -> None:
    """`overwrite` is a language whose caption replaces what people wrote or deleted."""
    found, found_first = xmp.texts(DESCRIPTION), xmp.texts(_IMAGE_DESCRIPTION)
    captions = {each.language: each.caption for each in record.answers.values()}
    record.language = record.language if record.language in captions else next(iter(captions), "")
    theirs = _peoples(found, record.captions)
    theirs_first = _peoples(found_first, [*record.captions, record.copied_description])
    _note_deletions(record, found, theirs)
    if embedded:
        record.embedded_descriptions[ending] = sorted({*map(fingerprint, embedded.descriptions)})
    inside = {each for marks in record.embedded_descriptions.values() for each in marks}

    if captions.get(overwrite):
        record.overwritten = sorted(inside)
        record.deleted_languages = sorted({*record.deleted_languages} - {DEFAULT, overwrite})
        if DEFAULT in theirs or DEFAULT not in found:
            record.language = overwrite
        theirs = {k: text for k, text in theirs.items() if k not in (DEFAULT, overwrite)}
        theirs_first.pop(DEFAULT, None)
    is_described_inside = bool(inside - {*record.overwritten})

    own = {k: text for k, text in captions.items() if text and k not in record.deleted_languages}
    was_shown = DEFAULT in found and DEFAULT not in theirs
    if DEFAULT in record.deleted_languages or is_described_inside:
        own = {}
    if DEFAULT in theirs or theirs_first or (theirs and not (was_shown or overwrite in own)):
        # A person has described the photo. Captions in other languages stay, but none is added.
        others = found.keys() - {record.language} if DEFAULT in theirs else set()
        texts = {k: text for k, text in own.items() if k in others} | theirs
    else:
        by_language = own | theirs
        default = by_language.get(record.language) or next(iter(own.values()), "")
        # darktable joins several entries into one text, so a lone caption is the default alone.
        texts = {DEFAULT: default} if default and (own or was_shown) else {}
        texts |= by_language if len(by_language) > 1 else theirs
    xmp.set_texts(DESCRIPTION, texts)
    record.descriptions = texts
    record.captions = sorted({*record.captions, *map(fingerprint, filter(None, captions.values()))})

    copied, is_needed = "", found_first or (embedded and embedded.has_image_description)
    if is_needed and not theirs_first:
        if not is_described_inside:
            copied = texts.get(DEFAULT, "")
        elif embedded and embedded.has_placeholder:
            copied = texts.get(DEFAULT) or next(iter(embedded.descriptions), "")
    xmp.set_texts(_IMAGE_DESCRIPTION, {DEFAULT: copied} if copied else theirs_first)
    record.copied_description = copied and fingerprint(copied)


def _peoples(texts: dict[str, str], own: list[str]) -> dict[str, str]:
    return {k: t for k, t in texts.items() if fingerprint(t) not in own and not is_placeholder(t)}


def _note_deletions(record: Record, found: dict[str, str], theirs: dict[str, str]) -> None:
    """Without the default, which is all that most programs show, no caption is wanted at all."""
    if DEFAULT not in theirs:  # some programs drop the other languages when they set the default
        gone = record.descriptions.keys() - found.keys()
        record.deleted_languages = sorted({*record.deleted_languages, *gone})
