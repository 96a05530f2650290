"""The caption alone, in a text file beside its photo."""

import os
from pathlib import Path

from app.folders.listing import Listing
from app.folders.outputs.output import Output
from app.folders.run import RunModel
from swincap.captions.answer import Caption
from swincap.formats.raw import RAW_SUFFIXES
from swincap.images import SUFFIXES
from swincap.system.atomic import replacing
from swincap.system.commands import note


class TextSidecars(Output):
    """dog.txt beside dog.jpg, or dog.jpg.txt where there is also a dog.png."""

    is_beside_photos = True

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite

    def resume(self, listing: Listing, model: RunModel) -> None:
        if not self._overwrite:
            listing.remove(p for p in listing if os.path.isfile(p) and os.path.lexists(_text_of(p)))

    def write(self, photo: Path, result: Caption) -> bool:
        target = _text_of(photo)
        try:
            if self._overwrite or not os.path.lexists(target):
                with replacing(target, like=photo) as stream:
                    stream.write(f"{result.caption}{os.linesep}".encode())
        except OSError as error:
            note(f"Cannot write {target}: {error.strerror}.")
            return False
        return True


def _text_of(photo: Path) -> Path:
    """Beside dog.jpg, dog.cr2 gives way, and leaves it dog.txt."""
    suffixes = SUFFIXES | (RAW_SUFFIXES if photo.suffix.lower() in RAW_SUFFIXES else set())
    twins = (photo.with_suffix(case) for each in suffixes for case in (each, each.upper()))
    shared = any(os.path.isfile(twin) and not twin.samefile(photo) for twin in twins)
    return photo.with_name(f"{photo.name if shared or photo.suffix == '.txt' else photo.stem}.txt")
