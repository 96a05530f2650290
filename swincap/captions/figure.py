"""The papers' figure: the photo, then one panel for each word, lit where the model looked."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_PANEL = 224  # pixels along a panel's longer side
_COLUMNS = 5
_GAP = 8
_LABEL = 28
_SHADE = 0.2  # brightness where the model did not look


def draw_figure(
    pixels: bytes, width: int, height: int, maps: Sequence[tuple[str, list[list[float]]]]
) -> Image.Image:
    """`pixels` are the square that the model saw. The panels give it the photo's shape again."""
    scale = _PANEL / max(width, height)
    width, height = (max(_PANEL // 2, round(side * scale)) for side in (width, height))
    square = Image.frombytes("RGB", (math.isqrt(len(pixels) // 3),) * 2, pixels)
    photo = square.resize((width, height), Image.Resampling.BICUBIC)
    panels = [("", photo), *((word, _lit(photo, np.array(grid))) for word, grid in maps)]
    columns, rows = min(_COLUMNS, len(panels)), math.ceil(len(panels) / _COLUMNS)
    across, down = width + _GAP, height + _LABEL + _GAP
    page = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), "white")
    pen, font = ImageDraw.Draw(page), _font()
    for index, (word, panel) in enumerate(panels):
        left, top = _GAP + index % columns * across, _GAP + index // columns * down
        pen.text((left + width / 2, top + _LABEL / 2), word, "black", font, anchor="mm")
        page.paste(panel, (left, top + _LABEL))
    return page


def _lit(photo: Image.Image, grid: np.typing.NDArray[np.float64]) -> Image.Image:
    strength = Image.fromarray((255 * grid / grid.max()).astype(np.uint8))
    shaded = photo.point(lambda level: round(level * _SHADE))
    return Image.composite(photo, shaded, strength.resize(photo.size, Image.Resampling.BICUBIC))


def _font() -> ImageFont.FreeTypeFont:
    """Pillow's own font has no Vietnamese letters. DejaVu Sans, which matplotlib ships, has."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 17)
