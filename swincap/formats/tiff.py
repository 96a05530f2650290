"""TIFF files that are not what their first picture says: cameras' RAW files, and float colour."""

import io
from typing import Any

from PIL import ExifTags, Image, TiffImagePlugin

from swincap.errors import UnsupportedFormatError
from swincap.formats.raw import Raw

_FLOAT, _THUMBNAIL = 3, 1
_SENSOR = (32803, 34892)  # as a photometric interpretation: a colour filter array, or linear RAW


def open_tiff(data: bytes) -> Image.Image:
    tags, base = _first_tags(data), ExifTags.Base
    thumbnail = tags.get(base.NewSubfileType, 0) & _THUMBNAIL and base.SubIFDs in tags
    sensor = tags.get(base.PhotometricInterpretation) in _SENSOR
    if (
        thumbnail
        or sensor
        or base.DNGVersion in tags
        or (base.SubIFDs in tags and base.ImageWidth not in tags)
    ):
        return Raw(data)
    if _FLOAT in tags.get(base.SampleFormat, ()) and tags.get(base.BitsPerSample) != (32,):
        raise UnsupportedFormatError(
            "This TIFF has floating-point samples, and of those swincap reads only 32-bit grey. "
            "Save it with 8 or 16-bit integers."
        )
    return Image.open(io.BytesIO(data), formats=["TIFF"])


def _first_tags(data: bytes) -> Any:
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
    (stream := io.BytesIO(data)).seek(tags.next)
    tags.load(stream)
    return tags
