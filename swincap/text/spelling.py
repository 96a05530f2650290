"""Captions as typed: to tokens and back, with nothing lost.

A word's token is its lower-case form, so "Dog" and "dog" share what is learned. Every other token
counts as punctuation. It is what stands between two words, where that is not the usual space. Or it
is a caret and the spelling of the word before it, where that is not the word's usual one.
So "An X-ray (left)." is `an`, `x-ray`, ` (`, `left`, `).`
"""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from swincap.specs import Spec
from swincap.text.languages.language import Language
from swincap.text.tokens import UNSPACED, Spans

_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}]")
_UNSPACED = regex.compile(UNSPACED, regex.V1)
_BETWEEN_SENTENCES = regex.compile(r"[.!?]\S*\s")
_STOP = regex.compile(r"[.!?。！？]\S*$")
_SPELLED = "^"


class Cut(NamedTuple):
    """A caption's words, and the text before, between and after them."""

    words: list[str]
    gaps: list[str]

    @property
    def text(self) -> str:
        return "".join(itertools.chain(*zip(self.gaps, [*self.words, ""], strict=True)))


class Spelling(Spec):
    """How a model's captions were typed, as `spelling.json` holds it."""

    capitalised: bool = True  # whether sentences start with a capital
    usual: dict[str, str] = {}  # by token, where it differs from the token


def is_word(token: str) -> bool:
    return bool(_LETTER_OR_DIGIT.match(token))


def is_spelling(token: str) -> bool:
    return token.startswith(_SPELLED) and is_word(token[1:])


def is_stop(token: str) -> bool:
    """Whether it is punctuation that can end a caption."""
    return not (is_word(token) or is_spelling(token)) and bool(_STOP.search(token))


def token_of(word: str, language: Language) -> str:
    return language.respell(unicodedata.normalize("NFC", word.lower().replace("’", "'")))


def learn_spelling(captions: Iterable[Cut], language: Language) -> Spelling:
    """A capital at the start of a sentence says nothing of a word, so other places decide."""
    inside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    first = Counter[str]()
    for words, gaps in captions:
        for place, word in enumerate(words):
            starts = _starts_sentence(place, gaps[place])
            (first if starts else inside[token_of(word, language)])[word] += 1
    balance = sum(n * (word[0].isupper() - word[0].islower()) for word, n in first.items())
    capitalised = balance >= 0
    usual = {
        token_of(word, language): word.lower()
        if capitalised and word == _capital(word.lower())
        else word
        for word, _ in reversed(first.most_common())
    } | {token: forms.most_common(1)[0][0] for token, forms in inside.items()}
    return Spelling(capitalised=capitalised, usual={k: v for k, v in usual.items() if k != v})


@dataclass(frozen=True)
class Speller:
    spelling: Spelling
    language: Language
    fold_articles: bool = False

    def split(self, caption: Cut) -> list[str]:
        words = [*map(self._token_of, caption.words)]
        tokens, usual_gaps = [], _usual_gaps(words)
        for place, usual in enumerate(self._usual_words(words, caption.gaps)):
            gap, typed = caption.gaps[place], caption.words[place]
            if gap != usual_gaps[place]:
                tokens.append(gap)
            tokens.append(words[place])
            if typed != usual:
                tokens.append(_SPELLED + typed)
        return [*tokens, caption.gaps[-1]] if caption.gaps[-1] else tokens

    def join(self, tokens: Sequence[str]) -> tuple[str, Spans]:
        """The caption, and each word's span in it. A token that is out of place is passed over."""
        words, punctuation, typed = list[str](), dict[int, str](), dict[int, str]()
        for token in tokens:
            if is_word(token):
                words.append(token)
            elif not is_spelling(token):
                punctuation[len(words)] = token
            elif words and self._token_of(token[1:]) == words[-1]:
                typed[len(words) - 1] = token[1:]
        gaps = [punctuation.get(place, gap) for place, gap in enumerate(_usual_gaps(words))]
        text, spans = "", []
        for place, usual in enumerate(self._usual_words(words, gaps)):
            start = len(text) + len(gaps[place])
            text += gaps[place] + typed.get(place, usual)
            spans.append((start, len(text)))
        return text + gaps[-1].rstrip(), spans

    def _token_of(self, word: str) -> str:
        token = token_of(word, self.language)
        return self.language.fold_articles([token])[0] if self.fold_articles else token

    def _usual_words(self, tokens: list[str], gaps: Sequence[str]) -> list[str]:
        tokens = self.language.unfold_articles(tokens) if self.fold_articles else tokens
        words = (self.spelling.usual.get(token, token) for token in tokens)
        return [
            _capital(word)
            if self.spelling.capitalised and word.islower() and _starts_sentence(place, gaps[place])
            else word
            for place, word in enumerate(words)
        ]


def _usual_gaps(words: Sequence[str]) -> list[str]:
    pairs = itertools.pairwise(words)
    between = ["" if _UNSPACED.search(left + right) else " " for left, right in pairs]
    return ["", *between, ""] if words else [""]


def _starts_sentence(place: int, gap: str) -> bool:
    return place == 0 or bool(_BETWEEN_SENTENCES.search(gap))


def _capital(word: str) -> str:
    return word[:1].title() + word[1:]
