"""What `swincap-train fit --init en` learns from 60 photos whose captions join several attributes.

For each seed it trains on 60 photos of a caption file, and captions the file's other photos.
"""

import csv
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.intervals import print_table
from swincap import Captioner
from swincap.system.hardware import cache_folder
from swincap.system.threads import share_cores
from training.built_in.photos import pictures_in

_TRAINER = Path(sys.executable).with_name("swincap-train")
_TAUGHT, _CARTONS = 60, 160
Rows = list[tuple[str, str]]


def cartons(photos: Path) -> Rows:
    """From the Grocery Store Dataset's names of classes, such as "A carton of Arla sour milk."."""
    paths = sorted(pictures_in(photos / "grocery/test/Packages"))
    random.Random(0).shuffle(paths)
    rows = []
    for path in paths[:_CARTONS]:
        brand = path.parent.name.replace("God-Morgon", "God Morgon").partition("-")[0]
        product = path.parents[1].name.replace("-", " ").lower()
        packaging = "tub" if product == "sour cream" else "carton"
        rows.append((str(path.relative_to(photos)), f"A {packaging} of {brand} {product}."))
    return rows


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(rows: Rows, photos: Path, seed: int, release: Path | None) -> list[float]:
    """The figures of one run, in the order of the table's columns."""
    rows = random.Random(seed).sample(rows, len(rows))
    taught, new = rows[:_TAUGHT], rows[_TAUGHT:]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "captions.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("image", "caption"), *taught])
        # The time includes encoding the photos, but not the export that a first use makes.
        Captioner.load("en")
        (folder / "encoders").symlink_to(cache_folder(None) / "encoders")
        command: list[str | Path] = [_TRAINER, "fit", "captions.csv", "--images", photos]
        command += ["--init", "en", "--out", "mine", "--cache-dir", folder, "--seed", str(seed)]
        environment = os.environ | ({"PYTHONPATH": str(release.resolve())} if release else {})
        start = _cpu_seconds()
        done = subprocess.run(
            command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
        )
        seconds = _cpu_seconds() - start
        print(re.sub(r"(?m)^Epoch.*\n", "", done.stderr), file=sys.stderr)
        done.check_returncode()
        written = Captioner.load(folder / "mine").caption_many([photos / path for path, _ in new])
        results = list(zip(written, (caption for _, caption in new), strict=True))
    results.sort(key=lambda pair: pair[0].confidence)
    wrong = [each.caption != truth for each, truth in results]
    flagged = sum(each.low_confidence and each.caption != truth for each, truth in results)
    estimate = re.search(r"exactly right: (\d+)%", done.stderr)
    mistakes = max(sum(wrong), 1)
    return [
        100 - 100 * statistics.fmean(wrong),
        float(estimate[1]) if estimate else float("nan"),
        100 * sum(wrong[: round(len(wrong) / 3)]) / mistakes,
        100 * flagged / mistakes,
        seconds,
    ]


def main(
    photos: Annotated[Path, typer.Argument(help="Holds grocery/, or the photos of --captions.")],
    captions: Annotated[Path | None, typer.Option(help="A CSV of image and caption.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="May repeat. Else 1, 2 and 3.")] = None,
    release: Annotated[Path | None, typer.Option(help="The tree of another release.")] = None,
) -> None:
    share_cores(among="photos")
    photos = photos.resolve()
    if captions:
        with captions.open(newline="", encoding="utf-8-sig") as file:
            rows = [(row["image"], row["caption"]) for row in csv.DictReader(file)]
    else:
        rows = cartons(photos)
    runs = {str(each): measure(rows, photos, each, release) for each in seed or (1, 2, 3)}
    runs["Mean"] = [statistics.fmean(column) for column in zip(*runs.values(), strict=True)]
    header = ["Seed", f"Exactly right, % of {len(rows) - _TAUGHT}", "The verdict's estimate"]
    header += ["% of mistakes in the least sure third", "% of mistakes flagged", "CPU seconds"]
    print_table(header, [[name, *(f"{v:.1f}" for v in run)] for name, run in runs.items()])


if __name__ == "__main__":
    typer.run(main)
