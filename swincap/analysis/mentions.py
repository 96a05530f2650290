"""Which tags an English sentence names."""

from collections.abc import Iterator, Sequence

from swincap.analysis.tagger import TagName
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
        """Each tag, with the place of the last word of its first mention."""
        found = dict[int, int]()
        for tag, span in self.spans(words):
            found.setdefault(tag, span[-1])
        return found

    def spans(self, words: Sequence[str]) -> Iterator[tuple[int, range]]:
        """The longest name wins: a "hot dog" is no dog."""
        start = 0
        while start < len(words):
            ends = range(min(start + self._longest, len(words)), start, -1)
            end = next((e for e in ends if tuple(words[start:e]) in self._tags), start)
            describes = words[start] in ALSO_ADJECTIVES and not (
                end == len(words) or words[end] in English.function_words - {"and"}
            )
            if end > start and not describes:
                yield self._tags[tuple(words[start:end])], range(start, end)
            start = max(end, start + 1)
