"""The model-labelled tables in labels/. Each row names its photo by its path from DATA."""

import csv
import lzma
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

CAPTIONS = "captions"  # one column for each language, and the keywords
TEACHERS = "en-detailed"  # what that model wrote
JUDGEMENTS = "judgements"  # the false words in English models' captions of unseen photos


def read_labels(folder: Path, name: str) -> list[dict[str, str]]:
    if not (file := _file_of(folder, name)).exists():
        return []
    with lzma.open(file, "rt", encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def write_labels(
    folder: Path, name: str, columns: Sequence[str], rows: Iterable[Mapping[str, str]]
) -> None:
    (file := _file_of(folder, name)).parent.mkdir(exist_ok=True)
    with lzma.open(file, "wt", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: row["file"]))


def _file_of(folder: Path, name: str) -> Path:
    return folder / "labels" / f"{name}.csv.xz"
