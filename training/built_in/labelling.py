"""Have en-detailed caption the training photos: `python -m training.built_in.labelling --help`.

The captioning itself is an ordinary folder run, as `make labels` shows. These commands list the
photos that have no caption yet, and add a run's captions to those that are kept in labels/.
"""

import csv
import io
from pathlib import Path

from swincap.system.commands import new_program, run
from training.built_in.labels import TEACHERS, read_labels, write_labels
from training.built_in.sets import listed_photos
from training.built_in.settings import HERE, Declared

_COLUMNS = "file", "caption", "confidence", "model", "digest"

program = new_program("Keep en-detailed's captions of the training photos.")


@program.command()
def waiting(data: Path, declared: Path = HERE) -> None:
    """List the photos of sources.toml that have no caption, by their paths from DATA."""
    for photo in listed_photos(data, Declared(declared)):
        if not (photo.captions or photo.keywords):
            print(photo.path.relative_to(data).as_posix())


@program.command()
def keep(captions: Path, declared: Path = HERE) -> None:
    """Add the rows of a folder run's CSV, which may still be running."""
    text = captions.read_text("utf-8-sig")
    added = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))
    rows = {row["file"]: row for row in (*added, *read_labels(declared, TEACHERS))}
    write_labels(declared, TEACHERS, _COLUMNS, rows.values())
    print(f"{len(rows)} photos have a caption by {TEACHERS}.")


if __name__ == "__main__":
    run(program, "labelling")
