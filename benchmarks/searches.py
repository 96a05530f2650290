"""Whether a family's searches find its photos, in the sidecars that the documented command writes.

`searches.csv` says which of the searches each photo should answer. It is model-labelled, from the
photos alone. A hit is a sidecar whose description or keywords hold the word or its plural.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import typer
from lxml import etree

from benchmarks import load
from benchmarks.intervals import print_table
from training.built_in.photos import rows_of

SEARCHES = (
    "baby child dog cat birthday wedding concert restaurant beach snow mountain sunset flower cake "
    "pizza kitchen car bicycle boat train"
).split()
_FLAGS = "--format", "xmp", "--sync", "--withhold-low-confidence"
_SEARCHED = "//*[local-name()='description' or local-name()='subject']//text()"


def main(data: Path, split: str = "test", model: str = "en") -> None:
    """DATA holds coco-originals/, flickr8k/ and looking/. Choose settings on --split dev."""
    rows = [r for r in rows_of(Path(__file__).with_name("searches.csv")) if r["split"] == split]
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{n}{Path(row['file']).suffix}") for n, row in enumerate(rows)]
        for row, copy in zip(rows, copies, strict=True):
            shutil.copyfile(data / row["file"], copy)
        subprocess.run([load.PROGRAM, "caption", folder, "--model", model, *_FLAGS], check=True)
        texts = [_searched_text(Path(f"{copy}.xmp")) for copy in copies]
    table, totals = [], [0, 0, 0]
    for word in SEARCHES:
        pattern = re.compile(rf"\b({word}(s|es|ren)?|{word.removesuffix('y')}ies)\b", re.IGNORECASE)
        hits = {n for n, text in enumerate(texts) if pattern.search(text)}
        matches = {n for n, row in enumerate(rows) if word in row["searches"].split()}
        counts = len(matches), len(hits), len(hits & matches)
        totals = [*map(sum, zip(totals, counts, strict=True))]
        table.append([word, *map(str, counts)])
    print_table(["Search", "Matches", "Hits", "Right"], table)
    wanted, found, right = totals
    print(f"{len(rows)} photos. {right / wanted:.1%} of {wanted} matches are found, and")
    print(f"{right / found:.1%} of {found} hits are right.")


def _searched_text(sidecar: Path) -> str:
    if not sidecar.exists():
        return ""
    return " ".join(etree.parse(sidecar).xpath(_SEARCHED))  # type: ignore[arg-type]


if __name__ == "__main__":
    typer.run(main)
