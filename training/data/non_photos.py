"""Seeded pictures that deserve no caption: blanks, noise, screenshots and logos."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Random = np.random.Generator


def non_photo(number: int) -> Image.Image:
    kinds = (_blank, _noise, _screenshot, _logo, _screenshot, _logo)
    return kinds[number % len(kinds)](np.random.default_rng(number))


def _colour(random: Random) -> tuple[int, ...]:
    grey = (int(random.choice([0, 24, 128, 240, 255, 255])),) * 3
    return grey if random.random() < 0.6 else tuple(random.integers(0, 256, 3).tolist())


def _letters(random: Random, count: int) -> str:
    return "".join(random.choice([*string.ascii_lowercase, *"  .,  A1"], count))


def _blank(random: Random) -> Image.Image:
    if random.random() < 0.7:
        return Image.new("RGB", (256, 256), _colour(random))
    ends = (Image.new("RGB", (256, 256), _colour(random)) for _ in range(2))
    return Image.composite(next(ends), next(ends), Image.linear_gradient("L"))


def _noise(random: Random) -> Image.Image:
    side = int(random.choice([32, 128, 224, 224, 640]))
    grain = random.normal(0, random.choice([4, 20, 70, 120]), (side, side, random.choice([1, 3])))
    ground = np.array(_colour(random) if random.random() < 0.5 else (128, 128, 128))
    return Image.fromarray((ground + grain).clip(0, 255).astype(np.uint8))


def _screenshot(random: Random) -> Image.Image:
    width, height = random.integers(400, 1300, 2).tolist()
    page = Image.new("RGB", (width, height), _colour(random))
    pen = ImageDraw.Draw(page)
    for _ in range(random.integers(0, 8)):
        left, top, across, down = random.random(4) * (width, height, width, height / 3)
        pen.rectangle((left, top, left + across, top + down), _colour(random), _colour(random))
    size, margin = int(random.integers(11, 30)), random.uniform(0, width / 4)
    font, ink = ImageFont.load_default(size), _colour(random)
    for top in range(size, height, int(size * random.uniform(1.3, 3))):
        pen.text((margin, top), _letters(random, int(random.integers(0, 90))), ink, font)
    return page


def _logo(random: Random) -> Image.Image:
    page = Image.new("RGB", (400, 400), _colour(random))
    pen = ImageDraw.Draw(page)
    for _ in range(random.integers(1, 6)):
        circle = (*random.uniform(120, 280, 2).tolist(), random.uniform(30, 130))
        fill = tuple(random.integers(0, 256, 3).tolist())
        corners, turn = int(random.choice([3, 4, 6, 60, 60])), random.uniform(0, 360)
        pen.regular_polygon(circle, corners, turn, fill)
    font = ImageFont.load_default(int(random.integers(40, 140)))
    word = _letters(random, int(random.integers(0, 8))).upper()
    pen.text((200, random.uniform(150, 350)), word, _colour(random), font, anchor="mm")
    return page
