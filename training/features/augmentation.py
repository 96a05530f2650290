"""Flip and crop, as the first paper does, and shrink and compress: each half of the time."""

import io
import zlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from swincap.images import Pixels

_SMALLEST_CROP = 0.75  # of each side; a smaller one would cut out what the caption names
_SMALLEST_COPY = 0.7  # of each side
_QUALITIES = 45, 95


class View(NamedTuple):
    """It depends only on the pixels and on its number. Number 0 is neither flipped nor cropped."""

    number: int = 0
    flip: bool = False
    crop: bool = False
    degrade: bool = False


def augment(pixels: Pixels, view: View) -> Pixels:
    if view.number == 0 and not view.degrade:
        return pixels
    random = np.random.default_rng([zlib.crc32(pixels.tobytes()), view.number])
    flipped, cropped = (random.random(2) < 0.5) & (view.number > 0)
    image = Image.fromarray(pixels)
    if view.crop and cropped:
        extent = image.width * random.uniform(_SMALLEST_CROP, 1, 2)
        left, top = (image.width - extent) * random.random(2)
        box = (left, top, left + extent[0], top + extent[1])
        image = image.resize(image.size, Image.Resampling.BICUBIC, box)
    if view.flip and flipped:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if view.degrade and random.random() < 0.5:
        image = _lossy_copy(image, random)
    return np.array(image)


def _lossy_copy(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """So that a model cannot tell from a photo's sharpness which set it came from."""
    side = round(image.width * min(1, random.uniform(_SMALLEST_COPY, 1.1)))
    encoding, quality = str(random.choice(["JPEG", "WEBP"])), int(random.integers(*_QUALITIES))
    small = image.resize((side, side), Image.Resampling.BICUBIC)
    small.save(file := io.BytesIO(), encoding, quality=quality, method=0)
    return Image.open(file).resize(image.size, Image.Resampling.BICUBIC)
