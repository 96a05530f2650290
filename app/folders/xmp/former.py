"""The record that release b6ae1fb kept in a sidecar: its caption, its tags and their sources."""

from dataclasses import replace

from app.folders.run import RunModel, RunOptions, fingerprint
from app.folders.xmp.darktable import words_in
from app.folders.xmp.keywords import LISTS, key_of, keywords_in
from app.folders.xmp.packet import DEFAULT, Xmp
from app.folders.xmp.record import Answer, Record, new_record
from swincap.captions.tags import KEYWORDS

_CAPTION, _TAGS, _SOURCES = "swincap:caption", "swincap:tags", "swincap:sources"
_BUILT_IN = {  # that release's models, by digest, each with its language
    "6800a4f34dc2": ("en", "en"),
    "d69242872fce": ("en-fast", "en"),
    "510945aeaed5": ("en-large", "en"),
    "7b1c9439a6a3": ("de", "de"),
    "18c25b28903d": ("vi", "vi"),
}


def take_former_record(xmp: Xmp, model: RunModel, options: RunOptions) -> Record | None:
    """Removes it from the sidecar, and returns it in today's form."""
    if not (sources := _split(xmp, _SOURCES)):
        return None
    caption, tags = "".join(xmp.values(_CAPTION)), _split(xmp, _TAGS)
    for name in (_CAPTION, _TAGS, _SOURCES):
        xmp.remove(name)
    photo, _, key = sources[-1].rpartition(":")  # the words are those of the last photo
    name, language = _writer(key, model, options)
    answer = Answer(language=language, caption=caption, tags=tags)
    # With no caption, it may have taken a camera's placeholder for a person's description.
    if caption and key == options.former_key(model.former_digest):
        answer.sources = {photo.partition(":")[0]: f"{photo}:{options.key(model.info.digest)}"}
    record = new_record()
    record.answers = {name: answer}
    record.lists = {each: [*dict.fromkeys(xmp.values(each) + tags)] for each in LISTS}
    record.keywords = list(keywords_in(record.lists).values())
    record.own_keywords = [key_of(tag) for tag in tags]
    if caption:
        record.descriptions, record.captions = {DEFAULT: caption}, [fingerprint(caption)]
    record.known_to_darktable = sorted(words_in(xmp) - {*map(fingerprint, [caption, *tags])})
    return record


def _writer(key: str, model: RunModel, options: RunOptions) -> tuple[str, str]:
    """The key names no model, so the likely ones are tried. Else it is taken for the run's own."""
    if key != options.former_key(model.former_digest):
        for each in (options, RunOptions(tags=KEYWORDS)):
            for digest, writer in _BUILT_IN.items():
                if key in (replace(each, withhold=w).former_key(digest) for w in (False, True)):
                    return writer
    return model.info.name, model.info.language.lower()


def _split(xmp: Xmp, name: str) -> list[str]:
    return [part for value in xmp.values(name) for part in value.split("|")]
