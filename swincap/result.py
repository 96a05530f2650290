"""What a caller asks for, and what comes back. The service's JSON is these same types."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from swincap.manifest import MAX_BEAM_SIZE, MAX_LENGTH, Spec

_BOX_THRESHOLD = 0.5  # of the strongest cell


class Options(Spec):
    beam_size: Annotated[int, Field(ge=1, le=MAX_BEAM_SIZE)] | None = Field(
        None, description="Sentences kept at each step. The default is the model's own."
    )
    num_captions: int = Field(
        1, ge=1, le=MAX_BEAM_SIZE, description="The caption and its alternatives. Widens the beam."
    )
    max_length: Annotated[int, Field(ge=1, le=MAX_LENGTH)] | None = Field(
        None, description="Words at most. The default is the model's own."
    )
    attention: bool = Field(True, description="False leaves out each word's map and box.")
    raw_attention: bool = Field(
        False, description="True gives the plain softmax weights, not weighted by evidence."
    )


class Token(BaseModel):
    """One word: `caption[start:end]`, counted in code points."""

    text: str
    start: int
    end: int
    probability: float
    attention: list[list[float]] | None = Field(
        None,
        repr=False,
        exclude_if=lambda value: value is None,
        description="Rows from top to bottom, over the whole upright picture. Sums to 1.",
    )
    box: tuple[int, int, int, int] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="Left, top, right and bottom of where the attention gathers, in pixels.",
    )


class Alternative(BaseModel):
    caption: str
    confidence: float


class ImageSize(BaseModel):
    """Of the upright original, in pixels."""

    width: int
    height: int


class ModelInfo(BaseModel):
    name: str
    version: str
    digest: str = Field(description="Changes whenever the bundle does.")
    language: str


class Caption(BaseModel):
    caption: str
    confidence: float = Field(description="From 0 to 1, comparable within one model.")
    tokens: list[Token]
    alternatives: list[Alternative]
    image: ImageSize
    model: ModelInfo


def box_around(grid: NDArray[np.float64], width: int, height: int) -> tuple[int, int, int, int]:
    """The pixels that hold the strongest cell and the strong cells that connect to it."""
    side = len(grid)
    strong = set(map(tuple, np.argwhere(grid >= _BOX_THRESHOLD * grid.max()).tolist()))
    region = [divmod(int(grid.argmax()), side)]
    strong.discard(region[0])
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
