"""What a caller gets back. The service's JSON is these same types."""

import io

from PIL import Image
from pydantic import BaseModel, Field

from swincap.analysis.kinds import Kind
from swincap.captions.figure import draw_figure
from swincap.errors import InvalidOptionError
from swincap.ocr.lines import TextLine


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


class Tag(BaseModel):
    """A thing, place or activity in the picture."""

    name: str
    confidence: float = Field(description="The chance that it is there.")
    box: tuple[int, int, int, int] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="Left, top, right and bottom of where its evidence gathers, in pixels.",
    )


class ImageSize(BaseModel):
    """Of the upright original, in pixels."""

    width: int
    height: int


class ModelInfo(BaseModel):
    name: str
    version: str
    digest: str = Field(description="Changes whenever the model does.")
    language: str


class Caption(BaseModel):
    caption: str
    confidence: float = Field(description="From 0 to 1, comparable within one model.")
    low_confidence: bool = Field(description="The confidence is below the model's threshold.")
    tokens: list[Token]
    alternatives: list[Alternative]
    image: ImageSize
    model: ModelInfo
    kind: Kind | None = Field(None, description="Null from a model that cannot tell.")
    tags: list[Tag] | None = Field(
        None, exclude_if=lambda value: value is None, description="If asked for, the surest first."
    )
    text: list[TextLine] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="If asked for, the picture's lines of text, in reading order.",
    )

    _pixels: bytes | None = None  # the square of RGB pixels that the model saw

    def overlay(self) -> Image.Image:
        """The photo, then one panel for each word, lit where the model looked."""
        if self._pixels is None:
            raise InvalidOptionError("The figure needs the maps. Caption with attention on.")
        maps = [(token.text, token.attention or []) for token in self.tokens]
        return draw_figure(self._pixels, self.image.width, self.image.height, maps)

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        return None if self._pixels is None else png_of(self)


def png_of(result: Caption) -> bytes:
    result.overlay().save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
