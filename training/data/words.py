"""Where a caption's words begin and end. ICU's dictionaries cut the scripts that have no spaces."""

import regex
from icu4py.breakers import WordBreaker

from swincap.text.spelling import Cut, is_word
from swincap.text.tokens import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
# These stay inside a word: X-ray, Anna's, 4.5, 1,200, 6:10, 3/4 and a.m.
_JOINER = r"['’\-\u2010\u2011]|(?<=\p{N})[.,:/](?=\p{N})|(?<=\b\p{L})\.(?=\p{L}\b)"
_RUN = regex.compile(rf"(?:{UNSPACED}\p{{M}}*)+", regex.V1)
_WORD = regex.compile(
    rf"({_RUN.pattern}|{_LETTER}(?:[\p{{M}}\u200c\u200d]|(?:{_JOINER})?{_LETTER})*)", regex.V1
)


def cut(text: str) -> Cut:
    first, *pieces = _WORD.split(text)
    caption = Cut([], [first])
    for word, gap in zip(pieces[::2], pieces[1::2], strict=True):
        words = _segments(word) if is_unspaced(word) else [word]
        caption.words.extend(words)
        caption.gaps.extend([""] * (len(words) - 1) + [gap])
    return caption


def is_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_RUN.search(text))


def with_spaces(text: str) -> str:
    """For what reads words by the spaces between them, as the scorers do."""
    return _RUN.sub(lambda run: f" {' '.join(_segments(run[0]))} ", text)


def _segments(run: str) -> list[str]:
    words = list[str]()
    for piece in WordBreaker(run, "und"):  # the script chooses the dictionary
        words.append(piece if is_word(piece) else words.pop() + piece)
    return words
