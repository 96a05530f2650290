"""`swincap caption` over any number of photos: skip what is done, and write each result."""

import contextlib
import functools
import sqlite3
from collections.abc import Callable
from itertools import tee
from pathlib import Path

from app.folders.listing import Listing
from app.folders.outputs.output import Output
from app.folders.overlays import save_overlay
from app.folders.run import RunModel
from swincap.captions.answer import Caption
from swincap.captions.options import MAX_TAGS, Options
from swincap.errors import ImageError, SwincapError
from swincap.model import Model, caption_all
from swincap.system.commands import note, progress_bar


def caption_files(
    listing: Listing,
    load: Callable[..., Model],
    options: Options,
    output: Output,
    overlays: Path | None,
) -> int:
    """Returns how many photos failed. They are tried again by the next run.

    `load()` gives the run's model, and `load(banned_words="")` the same with no bans.
    """
    try:
        with contextlib.closing(listing), contextlib.closing(output):
            if not (total := len(listing)):
                raise SwincapError("There are no photos there.")
            model = load()
            unbanned = functools.cache(lambda: load(banned_words=""))
            default = functools.partial(_default_caption, unbanned)
            output.resume(
                listing, RunModel(model.summary.info, model.summary.former_digest, default)
            )
            if left_out := total - len(listing):
                note(
                    f"Skipping {left_out} of {total} photos, which have captions. See --overwrite."
                )
            failures = _caption(listing, model, options, output, overlays)
            output.finish()
            # A living run would long since have renamed what it was writing during the listing.
            for partial in listing.partials if output.is_beside_photos else []:
                with contextlib.suppress(OSError):
                    partial.unlink()
    except sqlite3.OperationalError as error:
        raise SwincapError(f"Cannot keep the list of photos: {error}.") from error
    finally:
        if counts := listing.passed_over.most_common():
            note(f"Passed over: {', '.join(f'{count} {kind}' for kind, count in counts)}.")
    if failures > 1:
        note(f"{failures} photos have no caption.")
    return failures


def _default_caption(load: Callable[[], Model], photo: Path) -> Caption | None:
    (result,) = caption_all(load(), [photo], Options(attention=False, tags=MAX_TAGS), 1)
    return None if isinstance(result, ImageError) else result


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
