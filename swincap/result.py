"""What a caller asks for, and what comes back. The service's JSON is these same types."""

import io
from typing import Annotated

from PIL import Image
from pydantic import BaseModel, Field

from swincap.errors import InvalidOptionError
from swincap.figure import draw_figure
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
    low_confidence: bool = Field(description="The confidence is below the model's threshold.")
    tokens: list[Token]
    alternatives: list[Alternative]
    image: ImageSize
    model: ModelInfo

    _seen: bytes | None = None  # the square of RGB pixels that the model saw

    def overlay(self) -> Image.Image:
        """The photo, then one panel for each word, lit where the model looked."""
        if self._seen is None:
            raise InvalidOptionError("The figure needs the maps. Caption with attention on.")
        maps = [(token.text, token.attention or []) for token in self.tokens]
        return draw_figure(self._seen, self.image.width, self.image.height, maps)

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        return None if self._seen is None else png_of(self)


def png_of(result: Caption) -> bytes:
    result.overlay().save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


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
