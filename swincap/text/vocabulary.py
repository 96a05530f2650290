"""Words to ids, and back."""

from collections.abc import Iterable

from swincap.text.spelling import is_stop, is_word

PAD, START, END, UNKNOWN = range(4)
SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")


class Vocabulary:
    """The special tokens, then `words` in order."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys(words))
        self._tokens = [*SPECIALS, *self.words]
        self._ids = {word: index for index, word in enumerate(self.words, len(SPECIALS))}

    def __len__(self) -> int:
        return len(self._tokens)

    @property
    def punctuation(self) -> list[int]:
        """The tokens that are not words, in a model that writes captions as typed."""
        return self.encode(token for token in self.words if not is_word(token))

    @property
    def stops(self) -> list[int]:
        return self.encode(filter(is_stop, self.words))

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self._tokens[index] for index in ids]
