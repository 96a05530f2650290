"""The words and phrases that a caption or a tag must not hold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from swincap.text.languages import language_of
from swincap.text.spelling import is_word
from swincap.text.tokens import UNSPACED, tokenize
from swincap.text.vocabulary import Vocabulary

Parts = tuple[str, ...]

_UNSPACED = regex.compile(UNSPACED, regex.V1)


class Bans:
    """Banning "man" bans "man's" and "man-made" too. With no spaces, a ban goes by characters."""

    def __init__(self, banned: str | Iterable[str], language: str) -> None:
        banned = re.split(r"[,;\n、，]", banned) if isinstance(banned, str) else [*banned]
        banned += [f"{each.strip()}'s" for each in banned if each.strip()]
        self._language = language
        self._phrases = [*filter(None, map(self._parts, banned))]

    def forbid(self, text: str) -> bool:
        parts = self._parts(text) if self._phrases else ()
        return any(_holds(parts, phrase) for phrase in self._phrases)

    def sequences(self, vocabulary: Vocabulary, *, fold_articles: bool) -> list[list[int]]:
        """Each run of the vocabulary's words that would write a banned phrase."""
        if not self._phrases:
            return []
        fold = language_of(self._language).fold_articles if fold_articles else tuple
        containing: defaultdict[str, list[tuple[int, Parts]]] = defaultdict(list)
        for word, id_ in zip(vocabulary.words, vocabulary.encode(vocabulary.words), strict=True):
            parts = self._parts(word) if is_word(word) else ()
            for part in set(parts):
                containing[part].append((id_, parts))

        def runs(rest: Parts, *, first: bool) -> Iterator[tuple[int, ...]]:
            for id_, parts in containing[rest[0]]:
                for tail in (parts[start:] for start in range(len(parts) if first else 1)):
                    if tail[: len(rest)] == rest:
                        yield (id_,)
                    elif rest[: len(tail)] == tail:
                        yield from ((id_, *more) for more in runs(rest[len(tail) :], first=False))

        found = {run for each in self._phrases for run in runs((*fold(each),), first=True)}
        return [*map(list, sorted(found))]

    def _parts(self, text: str) -> Parts:
        words = tokenize(text, self._language, keep_numbers=True)
        return (*_UNSPACED.sub(r" \g<0> ", " ".join(words)).split(),)


def _holds(parts: Parts, phrase: Parts) -> bool:
    return any(parts[start : start + len(phrase)] == phrase for start in range(len(parts)))
