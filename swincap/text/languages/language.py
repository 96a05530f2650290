"""A language's rules. The defaults suit any language written with spaces."""

from typing import ClassVar


class Language:
    # Closed classes of words, which any sentence needs. Empty where they are not known.
    function_words: ClassVar[frozenset[str]] = frozenset()
    # Whether each word must be a syllable that `is_syllable` allows.
    syllabic: ClassVar[bool] = False

    def normalize(self, text: str) -> str:
        """Lower-case text, before it is cut into words."""
        return text

    def respell(self, word: str) -> str:
        return word

    def is_syllable(self, word: str) -> bool:
        return True
