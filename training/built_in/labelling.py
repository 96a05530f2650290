"""Have en-detailed caption the training photos: `python -m training.built_in.labelling --help`.

The captioning itself is an ordinary folder run, as `make labels` shows. These commands list the
photos that have no caption yet, and add a run's captions to those that are kept beside this file.
"""

import csv
import io
import lzma
from collections.abc import Iterator
from pathlib import Path

from swincap.system.commands import new_program, run
from training.built_in import photos

LABELS = Path(__file__).with_name("model-labelled-captions.csv.xz")
_COLUMNS = "file", "caption", "confidence", "model", "digest"
# A folder of DATA/uncaptioned, how many of its photos to take, and how early. A set of pace 2 is
# done when half of all are. Those are the sets most like what people photograph.
_SETS = {
    "unsplash": (1000, 3),
    "ssa": (1000, 3),
    "osie": (700, 3),
    "bsds": (500, 3),
    "imagenet": (1000, 2),
    "duts": (8000, 1),
    "snacks": (2500, 1),
    "caltech": (1500, 1),
    "houses": (1000, 1),
    "rooms": (1000, 1),
    "flowers": (700, 1),
    "clothing": (600, 1),
    "weather": (600, 1),
    "grocery": (500, 1),
}

program = new_program("Keep en-detailed's captions of the training photos.")


@program.command()
def waiting(data: Path) -> None:
    """List the photos with no caption, from DATA/uncaptioned. Any first part of it is varied."""
    done = {row["file"] for row in read_labels()}
    for _, path in sorted(_in_turn(data)):
        if (name := path.relative_to(data / "uncaptioned").as_posix()) not in done:
            print(name)


@program.command()
def keep(captions: Path) -> None:
    """Add the rows of a folder run's CSV, which may still be running."""
    text = captions.read_text("utf-8-sig")
    added = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))
    rows = {row["file"]: row for row in (*added, *read_labels())}
    with lzma.open(LABELS, "wt", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows[name] for name in sorted(rows))
    print(f"{len(rows)} photos have a caption.")


def read_labels() -> list[dict[str, str]]:
    if not LABELS.exists():
        return []
    with lzma.open(LABELS, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _in_turn(data: Path) -> Iterator[tuple[float, Path]]:
    for name, (count, pace) in _SETS.items():
        chosen = photos.uncaptioned(data, {name: (count, count)})
        yield from ((place / len(chosen) / pace, path) for place, path in enumerate(chosen))


if __name__ == "__main__":
    run(program, "labelling")
