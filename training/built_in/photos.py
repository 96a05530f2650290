"""Which photos the built-in models learn from. Each set is taken in an order fixed by its names."""

import csv
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from swincap.images import SUFFIXES

Box = tuple[float, float, float, float]  # left, top, right and bottom, in fractions
Boxes = dict[str, list[Box]]  # of one photo, by the object


class Subject(NamedTuple):
    path: Path
    name: str
    accepted: list[str]

    def is_named_in(self, text: str) -> bool:
        """By an accepted word, or its plural."""
        pattern = rf"\b({'|'.join(self.accepted)})(s|es)?\b"
        return re.search(pattern, text, re.IGNORECASE) is not None


def shuffled(paths: Iterable[Path]) -> list[Path]:
    return sorted(
        paths, key=lambda p: hashlib.sha256(f"{p.parent.name}/{p.name}".encode()).digest()
    )


def pictures_in(folder: Path) -> list[Path]:
    return shuffled(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def uncaptioned(data: Path, sets: dict[str, tuple[int, int]]) -> list[Path]:
    """Leaves out what the captioned sets hold, and the ImageNet test photos among those of DUTS."""
    known = (pictures_in(data / name / "images") for name in ("subjects", "coco", "coco-more"))
    held_out, chosen = {path.stem for paths in known for path in paths}, []
    for name, (in_all, of_each) in sets.items():
        counts, own = Counter[str](), []
        for path in pictures_in(data / "uncaptioned" / name):
            stem = path.stem.removeprefix("COCO_train2014_")
            if stem not in held_out and (name != "duts" or stem.startswith(("n", "sun_"))):
                counts[path.parent.name] += 1
                if counts[path.parent.name] <= of_each:
                    own.append(path)
        if not own:
            raise FileNotFoundError(f"{data / 'uncaptioned' / name} holds no photos.")
        chosen += own[:in_all]
    return chosen


def subjects(data: Path, split: str) -> list[Subject]:
    """The first photo of each subject is its dev photo, and the second its test photo."""
    by_name = defaultdict(list)
    for row in rows_of(data / "subjects/subjects.csv"):
        path = data / "subjects/images" / row["image"]
        by_name[row["subject"]].append(Subject(path, row["subject"], row["accepted"].split("|")))
    return [photos[("dev", "test").index(split)] for photos in by_name.values()]


def coco_boxes(data: Path) -> dict[int, Boxes]:
    """By a photo's id, and then by the object."""
    boxes: defaultdict[int, Boxes] = defaultdict(dict)
    for row in rows_of(data / "coco-more/boxes.csv"):
        left, top, right, bottom = (float(row[k]) for k in ("left", "top", "right", "bottom"))
        boxes[int(row["image_id"])].setdefault(row["object"], []).append((left, top, right, bottom))
    return boxes


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))
