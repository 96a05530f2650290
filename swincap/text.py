"""Sentences to words to ids, and back."""

import html
import unicodedata
from collections.abc import Iterable, Sequence

import regex

from swincap import vietnamese

PAD, START, END, UNKNOWN = range(4)
SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")

# Apostrophes and joiners belong to the word around them, and 3.5 or 6:10 is one number.
_WORD = regex.compile(r"\p{N}+(?:[.,:]\p{N}+)+|[\p{L}\p{N}](?:['\u200c\u200d]?[\p{L}\p{M}\p{N}])*")
_LETTER = regex.compile(r"\p{L}")
_DETACHED_CLITIC = regex.compile(r"(?<=\w) ('s|n't)\b")  # Flickr8k writes "a dog 's mouth"
_MARKUP = regex.compile(r"</?[a-z]+(?: [^<>=]*=[^<>]*| ?/)?>|\x1b\[[\d;]*m", regex.IGNORECASE)
_ENTITY = regex.compile(r"&#?\w+;")
_TYPOGRAPHY = str.maketrans({"’": "'", "\u00ad": None, "İ": "i"})


def is_language(tag: str, language: str) -> bool:
    return tag.partition("-")[0] == language


def tokenize(sentence: str, language: str, *, keep_numbers: bool) -> list[str]:
    """Lower-case NFC words (syllables, in Vietnamese), without punctuation or HTML."""
    sentence = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub(" ", sentence))
    text = unicodedata.normalize("NFKC", sentence).translate(_TYPOGRAPHY).lower()
    if is_language(language, "en"):
        text = _DETACHED_CLITIC.sub(r"\1", text)
    words: list[str] = _WORD.findall(unicodedata.normalize("NFC", text))
    if not keep_numbers:
        words = [word for word in words if _LETTER.search(word)]
    if is_language(language, "vi"):
        words = [vietnamese.respell(word) for word in words]
    return words


def compose(words: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """A sentence, and each word's span in it, in code points."""
    shown = [words[0][:1].title() + words[0][1:], *words[1:]]
    spans, start = [], 0
    for word in shown:
        spans.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(shown) + ".", spans


class Vocabulary:
    """The special tokens, then `words` in order."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys(words))
        self._tokens = [*SPECIALS, *self.words]
        self._ids = {word: index for index, word in enumerate(self.words, len(SPECIALS))}

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self._tokens[index] for index in ids]
