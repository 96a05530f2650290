"""`swincap caption` over any number of photos: list them, skip what is done, write each result."""

import contextlib
from collections.abc import Callable, Iterable
from itertools import tee
from pathlib import Path

from app.folders.listing import Listing
from app.folders.outputs import Output
from app.folders.overlays import save_overlay
from swincap.captions.options import Options
from swincap.errors import ImageError, SwincapError
from swincap.pipeline import Pipeline
from swincap.system.commands import note, progress_bar


def caption_files(
    paths: Iterable[Path],
    load: Callable[[], Pipeline],
    options: Options,
    output: Output,
    overlays: Path | None,
) -> int:
    """Returns how many photos failed. They are tried again by the next run."""
    with (
        contextlib.closing(Listing(paths, leave_out=overlays)) as listing,
        contextlib.closing(output),
    ):
        if not (total := len(listing)):
            raise SwincapError("There are no photos there.")
        model = load()
        listing.remove(output.resume(listing, model.info))
        if left_out := total - len(listing):
            note(f"Skipping {left_out} of {total} photos, which have captions. See --overwrite.")
        names, sources = tee(listing)
        failures = 0
        with progress_bar(hidden=output.is_on_screen) as bar:
            results = zip(names, model.stream(sources, options, len(listing)), strict=True)
            for path, result in bar.track(results, len(listing), description="Captioning"):
                if isinstance(result, ImageError):
                    note(f"{path}: {result}")
                    failures += 1
                    continue
                if overlays:
                    save_overlay(result, path, overlays)
                failures += not output.write(path, result)
    if failures > 1:
        note(f"{failures} photos have no caption.")
    return failures
