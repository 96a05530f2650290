"""`swincap caption` over any number of photos: skip what is done, and write each result."""

import contextlib
import sqlite3
from collections.abc import Callable
from itertools import tee
from pathlib import Path

from app.folders.listing import Listing
from app.folders.outputs.output import Output
from app.folders.overlays import save_overlay
from swincap.captions.options import Options
from swincap.errors import ImageError, SwincapError
from swincap.model import Model, caption_all
from swincap.system.commands import note, progress_bar


def caption_files(
    listing: Listing,
    load: Callable[[], Model],
    options: Options,
    output: Output,
    overlays: Path | None,
) -> int:
    """Returns how many photos failed. They are tried again by the next run."""
    try:
        with contextlib.closing(listing), contextlib.closing(output):
            if not (total := len(listing)):
                raise SwincapError("There are no photos there.")
            model = load()
            output.resume(listing, model.summary.info)
            if left_out := total - len(listing):
                note(
                    f"Skipping {left_out} of {total} photos, which have captions. See --overwrite."
                )
            failures = _caption(listing, model, options, output, overlays)
            output.finish()
    except sqlite3.OperationalError as error:
        raise SwincapError(f"Cannot keep the list of photos: {error}.") from error
    finally:
        if counts := listing.passed_over.most_common():
            note(f"Passed over: {', '.join(f'{count} {kind}' for kind, count in counts)}.")
    if failures > 1:
        note(f"{failures} photos have no caption.")
    return failures


def _caption(
    listing: Listing, model: Model, options: Options, output: Output, overlays: Path | None
) -> int:
    (names, sources), failures = tee(listing), 0
    with progress_bar(hidden=output.is_on_screen) as bar:
        results = zip(names, caption_all(model, sources, options, len(listing)), strict=True)
        for path, result in bar.track(results, len(listing), description="Captioning"):
            if isinstance(result, ImageError):
                note(f"{path}: {result}")
                failures += 1
                continue
            if overlays:
                save_overlay(result, path, overlays)
            failures += not output.write(path, result)
    return failures
