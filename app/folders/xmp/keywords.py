"""One set of keywords from the sidecar's lists, the photo and the models.

Each program updates only some of the lists. So each list is compared with what the last run left
in it, and what was added to or removed from any one of them is done to them all.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from app.folders.run import fingerprint
from app.folders.xmp.embedded import Embedded
from app.folders.xmp.packet import Xmp
from app.folders.xmp.record import Keyword, Record

FLAT, HIERARCHY, TAGS_LIST = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
LISTS = {HIERARCHY: "rdf:Bag", TAGS_LIST: "rdf:Seq", FLAT: "rdf:Bag"}  # each with its kind of array
_SEPARATORS = {HIERARCHY: "|", TAGS_LIST: "/"}

Lists = Mapping[str, Sequence[str]]
Keywords = dict[str, Keyword]  # by key


def merge_keywords(xmp: Xmp, record: Record, embedded: Embedded | None, ending: str) -> None:
    """`embedded` is of the photo with that ending. With none, what came from photos stays."""
    found, keywords = lists_in(xmp), {key_of(*each): each for each in record.keywords}
    _follow_sidecar(keywords, record, found)
    if embedded:
        _follow_photo(keywords, record, found, embedded.lists, ending)
    _follow_models(keywords, record)
    # Immich takes the first list that it finds, in the sidecar or else in the photo. So a list that
    # the photo has must be in the sidecar too.
    for name in LISTS:
        if name == FLAT or name in found or (embedded and name in embedded.lists):
            _write(xmp, name, list(keywords.values()))
    record.lists, record.keywords = lists_in(xmp), list(keywords.values())
    record.copied_keywords = [key for key in record.copied_keywords if key in keywords]


def lists_in(xmp: Xmp) -> dict[str, list[str]]:
    return {name: values for name in LISTS if (values := xmp.values(name))}


def key_of(*levels: str) -> str:
    """The same for a keyword in any list, and in any case."""
    return "/".join(levels).replace("|", "/").casefold()


def keywords_in(lists: Lists, flat: Sequence[str] = ()) -> Keywords:
    """The flat list repeats the others' levels. What it has whole, as AC/DC, has no levels."""
    keywords, whole = Keywords(), {*flat, *lists.get(FLAT, [])}
    for name, separator in _SEPARATORS.items():
        for value in lists.get(name, []):
            levels = value.split(separator)
            is_whole = value in whole or not all(map(str.strip, levels))
            keywords.setdefault(key_of(value), (value,) if is_whole else tuple(levels))
    known = _levels(keywords.values())
    for value in lists.get(FLAT, []):
        if key_of(value) not in known:
            keywords.setdefault(key_of(value), (value,))
    return keywords


def _follow_sidecar(keywords: Keywords, record: Record, found: Lists) -> None:
    earlier, left = list(keywords.values()), dict(record.lists)
    if TAGS_LIST not in left and {*map(key_of, found.get(TAGS_LIST, []))} & {*record.own_keywords}:
        # Immich makes this list from all that it showed, less what the person removed.
        left[TAGS_LIST] = [_spelled(TAGS_LIST, each) for each in earlier]
    added = {}
    for name in LISTS:
        now, then = found.get(name, []), left.get(name, [])
        spelled = {_spelled(name, each) for each in earlier}
        gone = {*map(key_of, then)} - {key_of(each) for each in now if each in {*then, *spelled}}
        for keyword in earlier:
            if key_of(_spelled(name, keyword)) in gone and key_of(*keyword) in keywords:
                del keywords[key_of(*keyword)]
                _mark_deleted(record, keyword)
        if name == FLAT:
            spelled |= {level for each in earlier for level in each}
        added[name] = [each for each in now if each not in then and each not in spelled]
    record.own_keywords = [key for key in record.own_keywords if key in keywords]
    record.copied_keywords = [key for key in record.copied_keywords if key in keywords]
    flat = {*map(key_of, added[FLAT])} - {*map(key_of, [*added[HIERARCHY], *added[TAGS_LIST]])}
    known = _levels(keywords.values())
    for key, keyword in keywords_in(added, found.get(FLAT, [])).items():
        if not (key in flat and key in known):
            keywords.setdefault(key, keyword)


def _follow_photo(
    keywords: Keywords, record: Record, found: Lists, inside: Lists, ending: str
) -> None:
    """A keyword is copied once, so one that a person then deletes from the sidecar stays out."""
    now, seen = keywords_in(inside), set(record.embedded_keywords.get(ending, []))
    if found and not record.lists and not record.embedded_keywords:
        # Another program has already chosen which of the photo's keywords its lists have.
        shown = keywords_in({name: each for name, each in inside.items() if name not in found})
        seen = {fingerprint(key) for key in now if key not in shown}
    record.embedded_keywords[ending] = sorted(map(fingerprint, now))
    anywhere = {each for marks in record.embedded_keywords.values() for each in marks}
    for key in record.copied_keywords:
        if fingerprint(key) not in anywhere:
            keywords.pop(key, None)
    for key, keyword in now.items():
        if fingerprint(key) in seen:
            continue
        if key in record.own_keywords:
            record.own_keywords.remove(key)
            del keywords[key]
        if key not in keywords and key not in _levels(keywords.values()):
            keywords[key] = keyword
            record.copied_keywords.append(key)
        # Release b6ae1fb read Latin-1 as UTF-8.
        if (garbled := re.sub("[\x80-\xff]", "\ufffd", key)) != key:
            keywords.pop(garbled, None)


def _follow_models(keywords: Keywords, record: Record) -> None:
    for key in record.own_keywords:
        keywords.pop(key, None)
    known, record.own_keywords = _levels(keywords.values()), []
    for _, answer in sorted(record.answers.items()):
        for tag in answer.tags:
            key = key_of(tag)
            if not (key in known or key in keywords or fingerprint(key) in record.deleted_keywords):
                keywords[key] = (tag,)
                record.own_keywords.append(key)


def _mark_deleted(record: Record, keyword: Keyword) -> None:
    record.deleted_keywords = sorted({*record.deleted_keywords, fingerprint(key_of(keyword[-1]))})


def _write(xmp: Xmp, name: str, keywords: list[Keyword]) -> None:
    values = xmp.values(name)
    allowed = {key_of(*each) for each in keywords} | (_levels(keywords) if name == FLAT else set())
    there = {*map(key_of, values)}
    missing = [v for each in keywords if key_of(v := _spelled(name, each)) not in there]
    extra = [each for each in values if key_of(each) not in allowed]
    if missing or extra:
        xmp.edit_array(name, LISTS[name], missing, extra)


def _spelled(name: str, keyword: Keyword) -> str:
    return keyword[-1] if name == FLAT else _SEPARATORS[name].join(keyword)


def _levels(keywords: Iterable[Keyword]) -> set[str]:
    return {key_of(level) for keyword in keywords for level in keyword}
