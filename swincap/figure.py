"""The papers' figure: the photo, then one panel for each word, lit where the model looked."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from swincap.errors import InvalidOptionError
from swincap.images import Pixels
from swincap.result import Caption

_PANEL = 224  # pixels along a panel's longer side
_COLUMNS = 5
_GAP = 8
_LABEL = 28
_SHADE = 0.2  # brightness where the model did not look


def draw_figure(pixels: Pixels, caption: Caption) -> Image.Image:
    """`pixels` is the square that the model saw. The panels give it its own shape again."""
    if any(token.attention is None for token in caption.tokens):
        raise InvalidOptionError("The figure needs the maps. Caption with attention on.")
    scale = _PANEL / max(caption.image.width, caption.image.height)
    width, height = (
        max(_PANEL // 2, round(side * scale))
        for side in (caption.image.width, caption.image.height)
    )
    photo = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
    panels = [("", photo), *((t.text, _lit(photo, np.array(t.attention))) for t in caption.tokens)]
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
