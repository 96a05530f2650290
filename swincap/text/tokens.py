"""Sentences to words, and back."""

import html
import unicodedata
from collections.abc import Sequence

import regex

from swincap.text.languages import language_of

Spans = list[tuple[int, int]]

# The letters of the scripts that put no space between words.
UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{Nl}]]"
)
# Apostrophes and joiners belong to the word around them, and 3.5 or 6:10 is one number.
_WORD = regex.compile(r"\p{N}+(?:[.,:]\p{N}+)+|[\p{L}\p{N}](?:['\u200c\u200d]?[\p{L}\p{M}\p{N}])*")
_LETTER = regex.compile(r"\p{L}")
_MARKUP = regex.compile(r"</?[a-z]+(?: [^<>=]*=[^<>]*| ?/)?>|\x1b\[[\d;]*m", regex.IGNORECASE)
_ENTITY = regex.compile(r"&#?\w+;")
_TYPOGRAPHY = str.maketrans({"’": "'", "\u00ad": None, "İ": "i"})


def tokenize(sentence: str, language: str, *, keep_numbers: bool) -> list[str]:
    """Lower-case NFC words (syllables, in Vietnamese), without punctuation or HTML."""
    text = unicodedata.normalize("NFKC", without_markup(sentence)).translate(_TYPOGRAPHY).lower()
    rules = language_of(language)
    words: list[str] = _WORD.findall(unicodedata.normalize("NFC", rules.normalize(text)))
    if not keep_numbers:
        words = [word for word in words if _LETTER.search(word)]
    return [rules.respell(word) for word in words]


def word_spans(sentence: str) -> Spans:
    return [word.span() for word in _WORD.finditer(sentence)]


def without_markup(sentence: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub(" ", sentence))


def compose(words: Sequence[str]) -> tuple[str, Spans]:
    """A sentence, and each word's span in it, in code points."""
    shown = [words[0][:1].title() + words[0][1:], *words[1:]]
    spans, start = [], 0
    for word in shown:
        spans.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(shown) + ".", spans
