"""Where each photo's figure goes."""

import hashlib
import os
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from swincap.captions.answer import Caption

_MARK = "swincap photo"


def save_overlay(result: Caption, photo: Path, folder: Path) -> None:
    """As NAME.png. Where another photo's figure or a user's file has that name, NAME-HASH.png."""
    source = hashlib.sha256(os.fsencode(os.path.abspath(photo))).hexdigest()[:12]
    target = folder / f"{photo.stem}.png"
    if os.path.lexists(target) and _source_of(target) != source:
        target = folder / f"{photo.stem[:100]}-{source}.png"
    (info := PngInfo()).add_text(_MARK, source)
    folder.mkdir(parents=True, exist_ok=True)
    result.overlay().save(target, pnginfo=info, compress_level=1)


def _source_of(file: Path) -> object:
    try:
        with Image.open(file, formats=["PNG"]) as image:
            return image.info.get(_MARK)
    except (OSError, Image.DecompressionBombError):
        return None
