"""A language's rules. The defaults suit any language."""

import functools
from collections.abc import Sequence
from typing import ClassVar


class Language:
    # Closed classes of words, which any sentence needs. Empty where they are not known.
    function_words: ClassVar[frozenset[str]] = frozenset()
    # Other words that tell nothing of a picture, as in "a close up of".
    fillers: ClassVar[frozenset[str]] = frozenset()
    # Whether each word must be a syllable that `is_syllable` allows.
    syllabic: ClassVar[bool] = False
    # A masculine word, its feminine, and the word that says neither.
    gendered: ClassVar[Sequence[tuple[str, str, str]]] = ()
    # Colours, then counts. Each lists its values, and each value the forms of its word.
    attributes: ClassVar[Sequence[Sequence[Sequence[str]]]] = ()
    # What follows a caption to quote the picture's text, and what a drawing with text is called,
    # since most of those are banners and posters. Where these are not known, nothing is quoted.
    with_text: ClassVar[str] = ""
    graphic: ClassVar[str] = ""

    def normalize(self, text: str) -> str:
        """Undo what a data set's own tokenizer did, before the text is cut into words."""
        return text

    def respell(self, word: str) -> str:
        return word

    def fold_articles(self, words: Sequence[str]) -> list[str]:
        """One form for an article whose form follows from the next word."""
        return list(words)

    def unfold_articles(self, words: Sequence[str]) -> list[str]:
        return list(words)

    def is_attribute(self, word: str) -> bool:
        return word in self._attribute_words

    @functools.cached_property
    def _attribute_words(self) -> set[str]:
        return {word for values in self.attributes for forms in values for word in forms}

    def may_end_between(self, name: str, following: str) -> bool:
        """Whether a caption is whole without what follows the last word of a tag's name."""
        return True

    def is_syllable(self, word: str) -> bool:
        return True


def values_of(words: str) -> list[list[str]]:
    """An attribute, from "red gray/grey"."""
    return [value.split("/") for value in words.split()]
