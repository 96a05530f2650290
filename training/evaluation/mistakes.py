"""Which captions were exactly right, and which words the others got wrong."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from training.data.corpus import Example
from training.evaluation.scoring import normalised

_REPEATED = 0.2  # the share of photos that have the very captions of another
_WORDS_A_PHOTO, _MOST_WORDS = 1.5, 300  # free prose has several new words for each photo


class Confusion(BaseModel):
    """Either side is empty where words were only added or only left out."""

    expected: str
    written: str
    photos: list[Path]

    def __str__(self) -> str:
        if not self.written:
            return f'"{self.expected}" left out'
        if not self.expected:
            return f'"{self.written}" added'
        return f'"{self.written}" for "{self.expected}"'


def is_formulaic(examples: Sequence[Example], language: str) -> bool:
    """Whether the captions follow a pattern, as "Red dress." does, so a photo has one right one."""
    captions = [
        frozenset(normalised(text, language) for text in each.references)
        for each in examples
        if each.references
    ]
    repeated = sum(count for count in Counter(captions).values() if count > 1)
    words = {word for each in captions for text in each for word in text.split()}
    few_words = len(words) <= min(_WORDS_A_PHOTO * len(captions), _MOST_WORDS)
    return few_words or repeated >= _REPEATED * len(captions)


def is_exact(caption: str, example: Example, language: str) -> bool:
    """Apart from case and punctuation."""
    return normalised(caption, language) in {normalised(t, language) for t in example.references}


def confusions(
    captions: Sequence[str], examples: Sequence[Example], language: str
) -> list[Confusion]:
    """The commonest first. Each caption is held against the reference that is most like it."""
    photos = defaultdict(list)
    for caption, example in zip(captions, examples, strict=True):
        written = normalised(caption, language).split()
        references = [normalised(text, language).split() for text in example.references]
        nearest = max(references, key=lambda r: difflib.SequenceMatcher(None, r, written).ratio())
        for pair in dict.fromkeys(_differences(nearest, written)):
            photos[pair].append(example.path)
    found = [Confusion(expected=e, written=w, photos=paths) for (e, w), paths in photos.items()]
    return sorted(found, key=lambda each: -len(each.photos))


def _differences(expected: list[str], written: list[str]) -> Iterator[tuple[str, str]]:
    for change, a, b, c, d in difflib.SequenceMatcher(None, expected, written).get_opcodes():
        if change == "replace" and b - a == d - c:  # "blue skirt" for "black dress" is two
            yield from zip(expected[a:b], written[c:d], strict=True)
        elif change != "equal":
            yield " ".join(expected[a:b]), " ".join(written[c:d])
