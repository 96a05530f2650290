"""From sentences and their maps to an answer, with a box where each map gathers."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torch import Tensor

from swincap.analysis.kinds import Kind
from swincap.captions.answer import Alternative, Caption, ImageSize, ModelInfo, Tag, Token
from swincap.images import Photo
from swincap.ocr.lines import TextLine
from swincap.text.tokens import Spans

_BOX_THRESHOLD = 0.5  # of the strongest cell


class Sentence(NamedTuple):
    text: str
    spans: Spans  # of its words
    probabilities: Sequence[float]
    confidence: float
    maps: Tensor | None = None  # (words, cells)
    boxes: Mapping[int, tuple[int, int, int, int]] = {}  # of words whose place is known exactly

    def tokens(self, photo: Photo) -> list[Token]:
        text, spans = self.text, self.spans
        tokens = [
            Token(text=text[start:end], start=start, end=end, probability=round(probability, 6))
            for (start, end), probability in zip(spans, self.probabilities, strict=True)
        ]
        if self.maps is not None:
            for place, (token, grid) in enumerate(zip(tokens, grids_of(self.maps), strict=True)):
                token.attention = grid
                token.box = self.boxes.get(place) or box_around(grid, photo.width, photo.height)
        return tokens


def answer_from(
    sentences: Sequence[Sentence],
    photo: Photo,
    model: ModelInfo,
    *,
    low_confidence_below: float,
    kind: Kind | None,
    tags: list[Tag] | None,
    text: list[TextLine] | None,
) -> Caption:
    """The first sentence is the caption, and the rest are its alternatives."""
    best, *rest = sentences
    caption = Caption(
        caption=best.text,
        confidence=best.confidence,
        low_confidence=best.confidence < low_confidence_below,
        tokens=best.tokens(photo),
        alternatives=[Alternative(caption=s.text, confidence=s.confidence) for s in rest],
        image=ImageSize(width=photo.width, height=photo.height),
        model=model,
        kind=kind,
        tags=tags,
        text=text,
    )
    if best.maps is not None:
        caption._pixels = photo.pixels.tobytes()
    return caption


def grids_of(maps: Tensor) -> list[list[list[float]]]:
    side = math.isqrt(maps.shape[-1])
    grids: list[list[list[float]]] = maps.double().numpy().reshape(-1, side, side).round(6).tolist()
    return grids


def box_around(grid: list[list[float]], width: int, height: int) -> tuple[int, int, int, int]:
    """The pixels that hold the strongest cell and the strong cells that connect to it."""
    side, cells = len(grid), [value for row in grid for value in row]
    least = _BOX_THRESHOLD * max(cells)
    region = [divmod(cells.index(max(cells)), side)]
    strong = {divmod(cell, side) for cell, value in enumerate(cells) if value >= least} - {*region}
    for row, column in region:  # grows as it is read
        near = {(row + down, column + right) for down in (-1, 0, 1) for right in (-1, 0, 1)}
        region.extend(near & strong)
        strong -= near
    rows, columns = zip(*region, strict=True)
    return (
        min(columns) * width // side,
        min(rows) * height // side,
        -(-(max(columns) + 1) * width // side),
        -(-(max(rows) + 1) * height // side),
    )
