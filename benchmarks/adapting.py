"""What adapting `en` to 200 photos of groceries gains, forgets and costs.

The captions are made from the names of the set's classes, such as "A carton of Arla Sour Milk."
It trains with one split, in a sixth of the time. `small_sets` measures cross-validated runs.
"""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from benchmarks.intervals import print_table
from swincap import Captioner
from swincap.system.threads import share_cores
from training.built_in.photos import pictures_in
from training.built_in.sets import coco
from training.evaluation.scoring import score

_TRAINER = Path(sys.executable).with_name("swincap-train")
_ROWS = {
    "Adapted": [],
    "With `--no-keep-base`": ["--no-keep-base"],
    "And `--no-as-typed`": ["--no-keep-base", "--no-as-typed"],
}


def caption_of(photo: Path) -> str:
    name = photo.parent.name.replace("-", " ")
    if "Packages" in photo.parts:
        return f"A carton of {name} on a shelf."
    group = photo.parents[1].name
    return f"A crate marked {name if group in ('Fruit', 'Vegetables') else f'{group}: {name}'}."


def main(data: Path, out: Path = Path("runs/adapting")) -> None:
    """DATA holds coco/, coco-more/, kinds/ and uncaptioned/grocery/."""
    share_cores(among="photos")
    folder = (data / "uncaptioned/grocery/dataset").resolve()
    taught, new = (pictures_in(folder / split)[:200] for split in ("train", "test"))
    general = [each for each in coco(data) if each.split == "dev"]
    others = pictures_in(data / "kinds/test")
    out.mkdir(parents=True, exist_ok=True)
    with (out / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(photo.relative_to(folder), caption_of(photo)) for photo in taught]
        csv.writer(file).writerows([("image", "caption"), *rows])

    def cells(model: str | Path) -> list[str]:
        caption = Captioner.load(model).caption_many
        written = [each.caption for each in caption(new)]
        own = score(written, [[caption_of(photo)] for photo in new], "en")
        exact = sum(text == caption_of(photo) for text, photo in zip(written, new, strict=True))
        written = [each.caption for each in caption([e.path for e in general])]
        kept = score(written, [each.references for each in general], "en")
        flagged = sum(each.low_confidence or each.caption in plain for each in caption(others))
        return [f"{own['cider']:.1f}", f"{exact}", f"{kept['cider']:.1f}", f"{flagged}"]

    plain = {e.caption for e in Captioner.load("en").caption_many(others) if e.kind != "photo"}
    table = [["`en`", *cells("en"), ""]]
    for number, (name, flags) in enumerate(_ROWS.items()):
        with tempfile.TemporaryDirectory() as cache:  # so that the time includes encoding
            Captioner.load("en", cache_dir=cache)
            bundle, start = Path(cache, f"model-{number}"), time.monotonic()
            command: list[str | Path] = [_TRAINER, "fit", out / "captions.csv", "--images", folder]
            command += ["--init", "en", "--no-cross-validate"]
            subprocess.run([*command, "--out", bundle, "--cache-dir", cache, *flags], check=True)
            seconds = time.monotonic() - start
            table.append([name, *cells(bundle), f"{seconds:.0f}"])
    header = ["", "CIDEr, groceries", f"Letter for letter, of {len(new)}", "CIDEr, COCO dev"]
    print_table([*header, f"Non-photos flagged or called so, of {len(others)}", "Seconds"], table)


if __name__ == "__main__":
    typer.run(main)
