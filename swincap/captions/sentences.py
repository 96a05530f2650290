"""A sentence with its evidence, on its way into an answer."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from swincap.captions.answer import Token
from swincap.captions.boxes import box_around, grids_of
from swincap.images import Photo
from swincap.text.tokens import Spans


class Sentence(NamedTuple):
    text: str
    spans: Spans  # of its words
    probabilities: Sequence[float]
    confidence: float
    maps: Tensor | None = None  # (words, cells)

    def tokens(self, photo: Photo) -> list[Token]:
        text, spans = self.text, self.spans
        tokens = [
            Token(text=text[start:end], start=start, end=end, probability=round(probability, 6))
            for (start, end), probability in zip(spans, self.probabilities, strict=True)
        ]
        if self.maps is not None:
            for token, grid in zip(tokens, grids_of(self.maps), strict=True):
                token.attention, token.box = grid, box_around(grid, photo.width, photo.height)
        return tokens
