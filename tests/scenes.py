"""Photos and captions that a tiny model can learn: a coloured block on the left or right."""

import csv
import io

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220)}
KINDS = [(colour, side) for colour in COLOURS for side in ("left", "right")]


def scene(colour="red", side="left", seed=0, size=(96, 64)):
    width, height = size
    pixels = np.random.default_rng(seed).integers(120, 136, (height, width, 3), np.uint8)
    columns = slice(0, width // 2) if side == "left" else slice(width // 2, width)
    pixels[height // 4 : -height // 4, columns] = COLOURS[colour]
    return Image.fromarray(pixels)


def sentence(colour="red", side="left"):
    return f"A {colour} block on the {side}."


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write_data_set(folder, count, describe=sentence):
    """Returns the caption file. Photo n belongs to patient n // 3."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "captions.csv", "w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["image", "patient", "caption"])
        for n in range(count):
            kind = KINDS[n % len(KINDS)]
            scene(*kind, seed=n).save(folder / f"{n}.png")
            rows.writerow([f"{n}.png", f"p{n // 3}", describe(*kind)])
    return folder / "captions.csv"
