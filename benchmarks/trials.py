"""What every row of an experiment shares, so that two rows differ in one thing."""

from pathlib import Path
from typing import Any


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
        "calibrate": False,
        "length_penalty": 0,
        "no_repeat": 0,
    }
    if name == "glove":
        flags["word_vectors"] = next((data / "glove").glob("*.txt")).resolve()
    return flags
