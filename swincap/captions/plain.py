"""Captions of what is not a photo: its kind, and for a drawing perhaps its subject."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from swincap.captions.sentences import Sentence
from swincap.text.tokens import compose

_SURE = 0.5


class Phrase(NamedTuple):
    text: str
    probability: float
    map: Tensor  # (cells,)


def plain_sentences(
    templates: Sequence[str], kind: Phrase, thing: Phrase | None
) -> Iterator[Sentence]:
    """`thing` fills a template's {}, if it is sure. The other words are as sure as the `kind`."""
    for template in templates:
        if "{}" in template and not (thing and thing.probability >= _SURE):
            continue
        parts = [
            thing if word == "{}" and thing else kind._replace(text=word)
            for word in template.split()
        ]
        words = [part._replace(text=word) for part in parts for word in part.text.split()]
        texts, probabilities, maps = zip(*words, strict=True)
        confidence = round(min(probabilities), 4)
        yield Sentence(*compose(texts), probabilities, confidence, torch.stack(maps))
