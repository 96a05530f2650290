"""What every row of an experiment shares, so that two rows differ in one thing."""

import logging
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

from training.data.corpus import Corpus
from training.data.photo_check import check_photos
from training.data.readers.rows import ColumnNames
from training.data.sources import gather


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("training").setLevel(logging.INFO)


def flickr8k(data: Path, photos: int | None) -> Corpus:
    """The dev split, and the training split or a sample of it."""
    folder = data / "flickr8k"
    corpus = gather([folder / "Flickr8k.token.txt"], [folder / "images"], ColumnNames())
    taught = corpus.part("train")
    taught = random.Random(0).sample(taught, photos) if photos else taught
    return check_photos(replace(corpus, examples=taught + corpus.part("dev")))


def trial_flags(name: str, steps: int, data: Path) -> dict[str, Any]:
    """The papers' plain start, with a decoder half as wide, whose steps take a third the time."""
    flags: dict[str, Any] = {
        "encoder": "swin-t-1k",
        "hidden_size": 256,
        "embedding_size": 128,
        "memory_size": 192,
        "dropout": 0.2,
        "steps": steps,
        "score_every": steps,
        "language": "en",
        "as_typed": False,
        "keep_base": False,
        "calibrate": False,
        "length_penalty": 0,
        "no_repeat": 0,
    }
    if name == "glove":
        flags["word_vectors"] = next((data / "glove").glob("*.txt")).resolve()
    return flags
