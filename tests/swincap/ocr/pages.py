from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from swincap.ocr.lines import TextLine

FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"


def page(*texts, size=(480, 200), points=28, ground="white", ink="black"):
    """The texts one below another, the first with its top left corner at (20, 20)."""
    picture = Image.new("RGB", size, ground)
    pen, font = ImageDraw.Draw(picture), ImageFont.truetype(FONT, points)
    for row, text in enumerate(texts):
        pen.text((20, 20 + 2 * points * row), text, ink, font)
    return picture


def line(text, left, top, height=20, confidence=1.0):
    box = (left, top, left + len(text) * height // 2, top + height)
    return TextLine(text=text, confidence=confidence, box=box)
