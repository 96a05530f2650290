"""The box around a line of text, which may be tilted, and the strip of picture inside it."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Corners: TypeAlias = NDArray[np.floating]  # (4, 2): x and y, clockwise from the top left

LINE_HEIGHT = 48  # pixels, as the recognizer takes a line
_WIDEST_LINE = 3200  # a longer one is squeezed


def sides_of(corners: Corners) -> tuple[float, float]:
    """The width and the height of a box that may be tilted."""
    return math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])


def line_width(width: float, height: float) -> int:
    """Of a line as the recognizer takes it, which is what reading it costs."""
    return min(_WIDEST_LINE, math.ceil(LINE_HEIGHT * width / height))


def cut_out(picture: Image.Image, corners: Corners, margin: float = 0) -> Image.Image:
    """The box's contents, made level, with that share of its height more above and below."""
    down = margin * (corners[3] - corners[0])
    corners = np.clip(corners + np.array([-down, -down, down, down]), 0, picture.size)
    if (factor := int(min(sides_of(corners)) / (2 * LINE_HEIGHT))) > 1:  # levelling is slow
        start, end = corners.min(0).astype(int), np.ceil(corners.max(0)).astype(int)
        picture = picture.reduce(factor, (start[0], start[1], end[0], end[1]))
        corners = (corners - start) / factor
    width, height = (max(1, round(side)) for side in sides_of(corners))
    anticlockwise = corners[[0, 3, 2, 1]].ravel().tolist()
    return picture.transform(
        (width, height), Image.Transform.QUAD, anticlockwise, Image.Resampling.BILINEAR
    )
