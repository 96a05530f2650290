"""Repair captions as the first paper does, from the evidence of the other captions."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from swincap.text.languages import language_of
from swincap.text.languages.language import Language
from swincap.text.tokens import tokenize
from training.data.language_detection import is_foreign
from training.data.notices import Notices
from training.data.readers.rows import Row

_LONGEST_REPAIR = 30  # letters
_MOST_RUNS = 5
_EVIDENCE = 10  # how many times commoner a pair of words must be than the two stuck together
_LOST_LETTER = re.compile(r"\w\?+\w|(?<!\S)\?+\w|\ufffd")


def clean(
    rows: Sequence[Row], language: str, notices: Notices, *, keep_numbers: bool, drop_foreign: bool
) -> list[list[str]]:
    """Each row's words. A caption that is dropped has none."""
    captions = [tokenize(row.caption, language, keep_numbers=keep_numbers) for row in rows]
    repairer = Repairer(captions, language)
    cleaned = []
    for row, words in zip(rows, captions, strict=True):
        repairs = [repairer.repair(word) for word in words]
        repaired = [part for parts in repairs for part in parts]
        if is_usable(row, repaired, language if drop_foreign else None, notices):
            for word, parts in zip(words, repairs, strict=True):
                note_repair(row, word, parts, notices)
            cleaned.append(repaired)
        else:
            cleaned.append([])
    return cleaned


def is_usable(row: Row, words: Sequence[str], language: str | None, notices: Notices) -> bool:
    """With a `language`, a caption in another is not."""
    if _LOST_LETTER.search(row.caption):
        notices.add("Warning, letters saved as ? (save the file as UTF-8)", row, row.caption)
    if not words:
        notices.add("Dropped, no words", row, row.caption)
    elif language and is_foreign(words, language):
        notices.add(f"Dropped, not in the language {language}", row, row.caption)
    else:
        return True
    return False


def note_repair(row: Row, word: str, parts: list[str], notices: Notices) -> None:
    if parts != [word]:
        kind = "repeated letters" if len(parts) == 1 else "words stuck together"
        notices.add(f"Repaired, {kind}", row, f"{word} -> {' '.join(parts)}")


class Repairer:
    """A wrong repair costs more than a missed one, so each needs evidence."""

    def __init__(self, captions: Sequence[Sequence[str]], language: str) -> None:
        self._counts = Counter(word for words in captions for word in words)
        self._pairs = Counter(pair for words in captions for pair in itertools.pairwise(words))
        self._language = language_of(language)
        self._repairs: dict[str, list[str]] = {}

    def repair(self, word: str) -> list[str]:
        if word not in self._repairs:
            method = self._by_spelling if self._language.syllabic else self._by_corpus
            fit = word.isalpha() and len(word) <= _LONGEST_REPAIR
            self._repairs[word] = (fit and method(word)) or [word]
        return self._repairs[word]

    def _by_corpus(self, word: str) -> list[str] | None:
        """Double letters are left: too, inn and dessert are not to, in and desert."""
        count = self._counts[word]
        if re.search(r"(.)\1\1", word) and len(set(word)) > 1 and set(word) - set("ivxlcm"):
            known = [w for w in _shortenings(word) if w != word and self._counts[w] >= count]
            if known:
                return [max(known, key=len)]  # offf is off, though of is commoner
        cuts = [(word[:cut], word[cut:]) for cut in range(2, len(word) - 1)]
        pair = max(cuts, key=self._pairs.__getitem__, default=None)
        return list(pair) if pair and self._pairs[pair] >= _EVIDENCE * count else None

    def _by_spelling(self, word: str) -> list[str] | None:
        """A word with Vietnamese letters must be a syllable. One without may be borrowed."""
        if self._language.is_syllable(word):
            return None
        shorter = [
            self._language.respell(w) for w in _shortenings(word) if self._language.is_syllable(w)
        ]
        if word.isascii():
            common = [w for w in shorter if self._counts[w] >= _EVIDENCE * self._counts[word]]
            return common[:1] or self._by_corpus(word)
        if shorter:
            return [max(shorter, key=self._counts.__getitem__)]
        return max(
            filter(self._plausible, _partitions(word, 4, self._language)),
            key=self._support,
            default=None,
        )

    def _plausible(self, parts: list[str]) -> bool:
        """A cut between vowels more often meets a typing slip (nguời) than two words."""
        return all(
            self._pairs[left, right] or not (_is_vowel(left[-1]) and _is_vowel(right[0]))
            for left, right in itertools.pairwise(parts)
        )

    def _support(self, parts: list[str]) -> tuple[int, int, int]:
        pairs = sum(self._pairs[pair] for pair in itertools.pairwise(parts))
        return -len(parts), pairs, min(self._counts[part] for part in parts)


def _is_vowel(letter: str) -> bool:
    return unicodedata.normalize("NFD", letter)[0] in "aeiouy"


def _shortenings(word: str) -> list[str]:
    """Each run of a letter cut to one or two."""
    runs = [(letter, len(list(run))) for letter, run in itertools.groupby(word)]
    if sum(length > 1 for _, length in runs) > _MOST_RUNS:
        return [word]
    choices = [[letter, letter * 2][:length] for letter, length in runs]
    return ["".join(letters) for letters in itertools.product(*choices)]


def _partitions(word: str, most: int, language: Language) -> Iterator[list[str]]:
    """Each way to read a word as up to `most` syllables, none of them a bare a, e or o."""
    for cut in range(1, min(len(word), 7) + 1):
        head, rest = word[:cut], word[cut:]
        if language.is_syllable(head) and (cut > 1 or head in "yởýô"):
            tails = (
                _partitions(rest, most - 1, language) if rest and most > 1 else [] if rest else [[]]
            )
            yield from ([language.respell(head), *tail] for tail in tails)
