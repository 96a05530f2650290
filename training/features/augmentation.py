"""Flip and crop, as the first paper does: each with probability one half."""

import zlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from swincap.images import Pixels

_SMALLEST_CROP = 0.75  # of each side; a smaller one would cut out what the caption names


class View(NamedTuple):
    """Number 0 is the photo itself. Any other depends only on the pixels and on its number."""

    number: int = 0
    flip: bool = False
    crop: bool = False


def augment(pixels: Pixels, view: View) -> Pixels:
    if view.number == 0:
        return pixels
    random = np.random.default_rng([zlib.crc32(pixels.tobytes()), view.number])
    flipped, cropped = random.random(2) < 0.5
    image = Image.fromarray(pixels)
    if view.crop and cropped:
        extent = image.width * random.uniform(_SMALLEST_CROP, 1, 2)
        left, top = (image.width - extent) * random.random(2)
        box = (left, top, left + extent[0], top + extent[1])
        image = image.resize(image.size, Image.Resampling.BICUBIC, box)
    if view.flip and flipped:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.array(image)
