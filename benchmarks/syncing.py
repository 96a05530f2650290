"""The CPU time of `--sync` on 50,000 photos of which 10 changed, beside `find` with `stat`."""

import contextlib
import itertools
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from unittest import mock

import typer

from app.folders.captioning import caption_files
from app.folders.listing import Listing
from app.folders.outputs import xmp_sidecars
from app.folders.outputs.factory import FormatName, open_output
from app.folders.run import RunOptions
from app.folders.xmp.embedded import Embedded
from benchmarks import load
from benchmarks.intervals import print_table
from swincap import Caption
from swincap.captioner import load_model
from swincap.captions.options import Options
from swincap.model import caption_all
from swincap.system.threads import share_cores

_CHANGED, _ROUNDS = 10, 5
_CAPTIONING = "app.folders.captioning.caption_all"
_FINDS = (["-exec", "stat", "-c", "%n %s %Y", "{}", "+"], ["-printf", "%p %s %T@\n"])


def _nothing_inside(photos: Iterable[Path]) -> Iterator[tuple[Path, Embedded]]:
    return ((photo, Embedded()) for photo in photos)


def _cpu_seconds() -> float:
    """With those of the programs that this one has run."""
    return sum(os.times()[:4])


def main(photos: int = 50_000) -> None:
    """The first run repeats one real answer and reads no photo, which would take an hour."""
    share_cores(among="photos")
    model, options, (file,) = load_model("en"), Options(tags=10), load.photos(1, (64, 48))
    (result,), spent = caption_all(model, [file], options), [0.0, 0]

    def timed(_: object, sources: Iterable[Path], *rest: object) -> Iterator[object]:
        start, results = _cpu_seconds(), [*caption_all(model, sources, options)]
        spent[:] = _cpu_seconds() - start, len(results)
        return iter(results)

    def sync(name: FormatName) -> float:
        start, target = _cpu_seconds(), None if name == "xmp" else Path(f"out.{name}")
        output = open_output(target, name, overwrite=False, sync=True, options=RunOptions())
        caption_files(Listing([Path("photos")]), lambda **_: model, options, output, None)
        return _cpu_seconds() - start - spent[0]

    def find(flags: list[str]) -> float:
        command = ["find", "photos", "-type", "f", *flags]
        start = _cpu_seconds()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return _cpu_seconds() - start

    assert isinstance(result, Caption)
    rows, clock = [], itertools.count(2 * 10**9)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        paths = load.write_album(Path("photos"), [file], photos)
        names: list[FormatName] = ["csv", "jsonl", "xmp"]
        for name in names:
            with (
                mock.patch(_CAPTIONING, lambda _, sources, *__: (result for _ in sources)),
                mock.patch.object(xmp_sidecars, "read_embedded", _nothing_inside),
            ):
                sync(name)
            os.sync()
            rounds = []
            for _ in range(_ROUNDS):
                for path in paths[:: photos // _CHANGED]:
                    os.utime(path, (now := next(clock), now))
                with mock.patch(_CAPTIONING, timed):
                    rounds.append([sync(name), *map(find, _FINDS)])
            own, *finds = map(statistics.median, zip(*rounds, strict=True))
            ratios = (f"{own / each:.1f}" for each in finds)
            rows.append([name, str(spent[1]), f"{own:.2f}", *ratios])
    print_table(
        ["Format", "Captioned", "CPU seconds on the rest", "× find -exec stat", "× find -printf"],
        rows,
    )


if __name__ == "__main__":
    typer.run(main)
