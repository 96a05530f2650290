"""Flip and crop, as the first paper does: each with probability one half."""

import zlib

import numpy as np
from PIL import Image

from swincap.images import Pixels

_SMALLEST_CROP = 0.75  # of each side; a smaller one would cut out what the caption names


def augment(pixels: Pixels, view: int, *, flip: bool, crop: bool) -> Pixels:
    """View 0 is the photo itself. Any other depends only on the pixels and on its number."""
    if view == 0:
        return pixels
    random = np.random.default_rng([zlib.crc32(pixels.tobytes()), view])
    flipped, cropped = random.random(2) < 0.5
    image = Image.fromarray(pixels)
    if crop and cropped:
        extent = image.width * random.uniform(_SMALLEST_CROP, 1, 2)
        left, top = (image.width - extent) * random.random(2)
        box = (left, top, left + extent[0], top + extent[1])
        image = image.resize(image.size, Image.Resampling.BICUBIC, box)
    if flip and flipped:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.array(image)
