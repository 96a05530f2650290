"""Undoing what darktable does to the words of a sidecar that it rewrites.

It writes the description and two of the lists from its own database, which lacks whatever was
added to the sidecar since it last read it. That must not be taken for a person's deletion.
"""

import re

from app.folders.run import fingerprint
from app.folders.xmp.keywords import FLAT, HIERARCHY, LISTS, Lists, key_of, lists_in
from app.folders.xmp.packet import DEFAULT, DESCRIPTION, Xmp
from app.folders.xmp.record import Record

_REWRITTEN = (FLAT, HIERARCHY)
_NEXT_LANGUAGE = re.compile(r', lang="([\w-]+)" ')


def words_in(xmp: Xmp) -> set[str]:
    """Fingerprints of what darktable would take from the sidecar."""
    return _words(lists_in(xmp), xmp.texts(DESCRIPTION))


def undo_darktable(xmp: Xmp, record: Record) -> None:
    if not xmp.uses("darktable"):
        return
    _part_languages(xmp)
    lists, found, known = lists_in(xmp), words_in(xmp), {*record.known_to_darktable}
    left = _words(record.lists, record.descriptions)
    added, removed = left - known, known - left
    # It has not read the sidecar if all that is new has gone, and what had gone is back.
    is_behind = not added & found and bool(removed & found if removed else added)
    if is_behind or any({*lists.get(n, [])} != {*record.lists.get(n, [])} for n in _REWRITTEN):
        record.known_to_darktable = sorted(found)
    for name in _REWRITTEN:
        # A keyword that a person gave in another program is restored even where this is in doubt.
        lost = [
            each
            for each in record.lists.get(name, [])
            if fingerprint(each) in added - found
            and (is_behind or key_of(each) not in record.own_keywords)
        ]
        back = [each for each in lists.get(name, []) if is_behind and fingerprint(each) in removed]
        if lost or back:
            xmp.edit_array(name, LISTS[name], lost, back)
    if is_behind:
        texts = {k: t for k, t in xmp.texts(DESCRIPTION).items() if fingerprint(t) not in removed}
        lost_texts = {
            language: text
            for language, text in record.descriptions.items()
            if fingerprint(text) in added | found
        }
        xmp.set_texts(DESCRIPTION, lost_texts | texts)


def _part_languages(xmp: Xmp) -> None:
    """It reads several languages as one text: `A cat., lang="de" Eine Katze.`"""
    texts = xmp.texts(DESCRIPTION)
    first, *rest = _NEXT_LANGUAGE.split(texts.get(DEFAULT, ""))
    if rest:
        parts = dict(zip(map(str.lower, rest[::2]), rest[1::2], strict=True))
        xmp.set_texts(DESCRIPTION, parts | texts | {DEFAULT: first})


def _words(lists: Lists, descriptions: dict[str, str]) -> set[str]:
    keywords = [each for name in _REWRITTEN for each in lists.get(name, [])]
    return {*map(fingerprint, [*keywords, *descriptions.values()])}
