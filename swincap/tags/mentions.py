"""Which tags an English sentence names."""

from collections.abc import Sequence

from swincap.tags.tagger import TagName
from swincap.text.languages.english import English

ALSO_ADJECTIVES = frozenset({"orange"})


class Mentions:
    def __init__(self, names: Sequence[TagName]) -> None:
        self._tags = {
            tuple(form.split()): tag
            for own in (False, True)  # a tag's own name wins over another's synonym
            for tag, each in enumerate(names)
            for form in (each.forms if own else each.synonyms)
        }
        self._longest = max(map(len, self._tags))

    def __call__(self, words: Sequence[str]) -> dict[int, int]:
        """Each tag, with the place of its last word. A "hot dog" is no dog."""
        found, start = dict[int, int](), 0
        while start < len(words):
            ends = range(min(start + self._longest, len(words)), start, -1)
            end = next((e for e in ends if tuple(words[start:e]) in self._tags), start)
            describes = words[start] in ALSO_ADJECTIVES and not (
                end == len(words) or words[end] in English.function_words - {"and"}
            )
            if end > start and not describes:
                found.setdefault(self._tags[tuple(words[start:end])], end - 1)
            start = max(end, start + 1)
        return found
