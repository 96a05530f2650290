"""What SmolVLM may write next, and when it has finished. It is greedy within these rules."""

import math
import re
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from swincap.captions.confidence import fluency
from swincap.captions.sentences import Sentence
from swincap.models.vlm.tokenizer import ChatTokenizer
from swincap.text.bans import Bans
from swincap.text.languages.english import English
from swincap.text.tokens import word_spans

_CANDIDATES = 200  # tokens to try at a step. If the rules allow none of them, the text ends
_QUOTATION = re.compile(r'["“]([^"“”]*)(["”]?)')

# The model's later clauses are the ones most often wrong. So a caption of this many words ends at
# the first break where a full stop has this probability.
_ENOUGH_WORDS, _LIKELY_END = 7, 0.04
# A caption that has to be cut goes back to the last break that had this probability, if any did.
_FEWEST_WORDS, _POSSIBLE_END = 2, 0.002
_CANNOT_END = English.function_words | {"shows", "says", "reads", "featuring", "features"}
# The model makes up what signs say. It also drifts into speaking of the picture itself.
_QUOTING = re.compile(
    r"""["“”]|\s['‘]|\b(says|saying|(that|which) reads|(en)?titled|labell?ed|named|called)$"""
    r"|\bwritten$|\bthe (words?|letters?|text|name|title|phrase|brand|caption)$"
)
# A number on a shirt is text too, but "a number of" is not.
_OFF_THE_SUBJECT = re.compile(
    r"(?<!\b[Aa]) numbers?$|\b(the|this) (image|picture|photo|photograph)$"
)
_THIRD_TIME = re.compile(r"(\b\w+ \w+ \w+\b).*\1.*\1$")  # of one phrase, as in a runaway list
_LOWER_CASE = re.compile(r"[a-zé ,'-]+")
# Any other word with a capital is a guess at the name of a place, a person or a brand.
_COMMON_CAPITALS = frozenset(
    "American Asian Chinese Christmas Easter French German Halloween Indian Italian Japanese "
    "Mexican SUV TV".split()
)


class Reply:
    """An answer to a prompt, which goes on until the model ends its turn."""

    def __init__(
        self,
        tokenizer: ChatTokenizer,
        bans: Bans,
        max_length: int,
        penalties: dict[int, float],
        lines: Sequence[str] | None = None,
    ) -> None:
        """`max_length` is in words. `penalties` lowers the logits of some tokens.

        Given the `lines` that were read in the picture, it puts nothing else in quotation marks.
        """
        self._read = None if lines is None else f" {_words_of(' '.join(lines))} "
        self._tokenizer, self._bans, self._max_length = tokenizer, bans, max_length
        self._penalties = penalties
        self.room = 3 * max_length + 8  # in tokens
        self.tokens: list[int] = []
        self.maps: list[Tensor] = []  # of each token, which the caller adds
        self._probabilities: list[float] = []
        self._texts = [""]  # after each number of tokens

    @property
    def text(self) -> str:
        """It only ever grows, so it has no character whose bytes are still coming."""
        return self._texts[len(self.tokens)].rstrip("\ufffd").rstrip()

    def extend(self, logits: Tensor) -> bool:
        """Add the likeliest token that is allowed. False, with none added, when it is finished."""
        probabilities = logits.softmax(-1)
        for token, text in self._candidates(logits):
            if token == self._tokenizer.end:
                if self.text:
                    return False
            elif self._is_too_long(text):
                return False
            elif not self._bans.forbid(text) and self._quotes_truly(text):
                return self._add(token, text, probabilities)
        return False

    def sentence(self, *, with_maps: bool) -> Sentence:
        """A word's probability is the product of its tokens', and its map is their mean."""
        text, ends = self.text, [len(each) for each in self._texts[: len(self.tokens) + 1]]
        spans = word_spans(text)
        words = [
            [i for i in range(len(self.tokens)) if ends[i] < end and ends[i + 1] > start]
            for start, end in spans
        ]
        probabilities = [math.prod(self._probabilities[i] for i in each) for each in words]
        maps = None
        if with_maps and words:
            maps = torch.stack([torch.stack([self.maps[i] for i in w]).mean(0) for w in words])
        return Sentence(text, spans, probabilities, round(fluency(probabilities or [0]), 4), maps)

    def _candidates(self, logits: Tensor) -> Iterator[tuple[int, str]]:
        """The likeliest first, each with the text that it would make."""
        scores, tokenizer = logits.clone(), self._tokenizer
        scores[[*self._penalties]] -= torch.tensor([*self._penalties.values()])
        for token in scores.topk(min(_CANDIDATES, len(scores))).indices.tolist():
            if token == tokenizer.end or token not in tokenizer.special:
                yield token, tokenizer.decode([*self.tokens, token]).lstrip()

    def _quotes_truly(self, text: str) -> bool:
        """A quotation that is still open may stop in the middle of a word."""
        if self._read is None or not (quotations := _QUOTATION.findall(text)):
            return True
        quoted, closing_mark = quotations[-1]
        words = f" {_words_of(quoted)} " if closing_mark else f" {_words_of(quoted)}"
        return bool(self._read.strip()) and words in self._read

    def _is_too_long(self, text: str) -> bool:
        return len(self.tokens) == self.room or len(word_spans(text)) > self._max_length

    def _add(self, token: int, text: str, probabilities: Tensor) -> bool:
        self.tokens.append(token)
        self._texts.append(text)
        self._probabilities.append(float(probabilities[token]))
        return True


class OneSentence(Reply):
    """A caption: one whole sentence about the subject, with no names and no quoted text."""

    def __init__(
        self,
        tokenizer: ChatTokenizer,
        bans: Bans,
        max_length: int,
        penalties: dict[int, float],
        first_words: Sequence[int],
    ) -> None:
        super().__init__(tokenizer, bans, max_length, penalties)
        self._first_words = [each for each in first_words if not bans.forbid(tokenizer.piece(each))]
        self.meant_to_quote = False  # it was stopped on the point of saying what some text says
        self._breaks: dict[int, float] = {}  # after how many tokens, and the chance of a full stop

    @property
    def text(self) -> str:
        return super().text.rstrip(" ,'-") + "."

    def extend(self, logits: Tensor) -> bool:
        probabilities, tokenizer = logits.softmax(-1), self._tokenizer
        if not self.tokens and self._first_words:
            token = max(self._first_words, key=lambda each: float(logits[each]))
            return self._add(token, tokenizer.piece(token).lstrip(), probabilities)
        words = self._texts[-1].lower().split()
        can_end = len(words) >= _FEWEST_WORDS and words[-1].rstrip(",") not in _CANNOT_END
        full_stop = float(probabilities[tokenizer.full_stop])
        for token, text in self._candidates(logits):
            piece = tokenizer.piece(token)
            if token == tokenizer.end or piece.strip()[:1] in (".", "!", "?", ";"):
                if can_end:
                    return False
                continue
            if can_end and _starts_a_clause(piece, full_stop):
                self._breaks[len(self.tokens)] = full_stop
                if len(words) >= _ENOUGH_WORDS and full_stop >= _LIKELY_END and piece != " of":
                    return False
            if self._is_too_long(text) or _THIRD_TIME.search(text):
                return self._cut()
            if _QUOTING.search(text) or _OFF_THE_SUBJECT.search(text):
                if self._breaks:
                    self.meant_to_quote = bool(_QUOTING.search(text))
                    return self._cut()
            elif self._is_allowed(piece, text):
                return self._add(token, text, probabilities)
        return self._cut()

    def _is_allowed(self, piece: str, text: str) -> bool:
        if not self.tokens:  # every usual first word is banned
            return piece.strip().isalpha() and piece.istitle() and not self._bans.forbid(text)
        ordinary = _LOWER_CASE.fullmatch(piece) and piece.strip()
        return bool(ordinary or piece.strip() in _COMMON_CAPITALS) and not self._bans.forbid(text)

    def _cut(self) -> bool:
        """Go back to where the sentence could have ended."""
        possible = [length for length, chance in self._breaks.items() if chance >= _POSSIBLE_END]
        best = max(self._breaks, key=self._breaks.__getitem__, default=len(self.tokens))
        del self.tokens[max(possible, default=best) :]
        while len(words := self.text.lower()[:-1].split()) > 1 and words[-1] in _CANNOT_END:
            self.tokens.pop()
        return False


def _starts_a_clause(piece: str, full_stop: float) -> bool:
    """So that no caption ends in the middle of "a baseball bat" or "a blue and white sign"."""
    word = piece.strip()
    if word in (",", "and"):
        return full_stop >= _POSSIBLE_END
    return piece[:1] == " " and (word in _CANNOT_END or word.endswith("ing"))


def _words_of(text: str) -> str:
    return " ".join(text[start:end] for start, end in word_spans(text)).casefold()
