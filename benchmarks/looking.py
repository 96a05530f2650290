"""Compare models by reading their captions of the looking set, without knowing whose each is.

`write` makes a table of each picture's captions, in a random order. Label each of its rows
publishable, thin or wrong, and then run `count`.
"""

import csv
import json
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.intervals import print_table
from benchmarks.quality import served
from training.built_in.photos import pictures_in, rows_of

_LABELS = "publishable", "thin", "wrong"
_IN_A_PART = 60

program = typer.Typer()


def looking_set(data: Path, split: str) -> list[Path]:
    """Of CID22's pictures, by name. Settings are chosen on dev, and test is only reported."""
    training, validation = (
        sorted(pictures_in(data / "looking" / name)) for name in ("training", "validation")
    )
    return training[-_IN_A_PART:] if split == "test" else validation + training[:_IN_A_PART]


@program.command()
def write(
    data: Path,
    table: Path,
    models: Annotated[list[str], typer.Argument(help="Names, or bundles' folders.")],
    split: str = "test",
) -> None:
    """The key, which says who wrote what, goes beside the table. Two equal captions are one row."""
    paths, key = looking_set(data, split), list[tuple[str, str, str, bool]]()
    for model in models:
        with served(model) as caption_all:
            results = caption_all(path.read_bytes() for path in paths)
        key += [
            (model, str(path), each.caption, each.low_confidence)
            for path, each in zip(paths, results, strict=True)
        ]
    rows = sorted({(path, caption) for _, path, caption, _ in key})
    random.Random(0).shuffle(rows)
    with table.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "caption", "label"])
        writer.writerows([*row, ""] for row in sorted(rows, key=lambda row: row[0]))
    table.with_suffix(".key").write_text(json.dumps(key), "utf-8")


@program.command()
def count(table: Path) -> None:
    labels = {(row["file"], row["caption"]): row["label"].lower() for row in rows_of(table)}
    if unknown := set(labels.values()) - set(_LABELS):
        raise typer.BadParameter(f"A row has the label {min(unknown)!r}. Use {_LABELS}.")
    counts = defaultdict[str, Counter[str]](Counter)
    for model, path, caption, is_flagged in json.loads(table.with_suffix(".key").read_bytes()):
        label = labels[path, caption]
        counts[model].update({label: 1, "unflagged": not is_flagged})
        counts[model]["unflagged and true"] += not is_flagged and label != "wrong"
    columns = [*_LABELS, "unflagged", "unflagged and true"]
    print_table(["", *columns], [[k, *(str(v[c]) for c in columns)] for k, v in counts.items()])


if __name__ == "__main__":
    program()
