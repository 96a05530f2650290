"""A folder run beside the service on the same photos, and then on ten times as many."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks import load
from benchmarks.intervals import print_table
from benchmarks.speed import BUSY, measure


def _flags(model: str) -> list[str]:
    return ["--device", "cpu", "--model", model]


def folder_run(model: str, files: Sequence[bytes], count: int) -> tuple[float, float, list[float]]:
    """Its seconds from start to exit, the share of the cores in use, and its MB as it went."""
    with tempfile.TemporaryDirectory() as folder:
        load.write_album(Path(folder, "photos"), files, count)
        command = [load.PROGRAM, "caption", "photos", "--output", "out.csv", *_flags(model)]
        start, _, resident = time.monotonic(), psutil.cpu_percent(), []
        with psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                resident.append(process.memory_info().rss / 1e6)
                time.sleep(0.25)
        seconds, busy = time.monotonic() - start, psutil.cpu_percent()
        if len(Path(folder, "out.csv").read_bytes().splitlines()) != 1 + count:
            sys.exit("The folder run did not caption every photo.")
    return seconds, busy, resident


def main(
    photos: Annotated[list[int] | None, typer.Option(help="Else 2000 and 20000.")] = None,
    seconds: Annotated[float, typer.Option(help="Of the service, before and after each.")] = 15,
    model: str = "en",
) -> None:
    files, rows = load.photos(64), []
    with load.service(*_flags(model)) as service:

        def rate() -> float:
            with service.awake():
                return measure(service, files, BUSY, seconds).rate

        after = rate()
        for count in photos or (2000, 20_000):
            before, (took, busy, resident), after = after, folder_run(model, files, count), rate()
            half, ratio = len(resident) // 2, count / took / ((before + after) / 2)
            peaks = f"{max(resident[:half]):.0f}, {max(resident[half:]):.0f}"
            figures = f"{took:.0f}", f"{count / took:.1f}", f"{ratio:.2f}", f"{busy:.0f}%", peaks
            rows.append([f"{count:,}", *figures])
    head = "Photos", "Seconds", "Photos a second", "Ratio to the service", "Cores in use"
    print_table([*head, "Peak MB in each half"], rows)


if __name__ == "__main__":
    typer.run(main)
