"""TIFF files that are not what their first picture says: cameras' RAW files, and float colour."""

import io
from typing import Any

from PIL import ExifTags, Image, TiffImagePlugin

from swincap.errors import UnsupportedFormatError

_FLOAT, _THUMBNAIL = 3, 1
_ON_ITS_SIDE = (5, 6)  # LibRaw's flips


def open_tiff(data: bytes) -> Image.Image:
    tags, base = _first_tags(data), ExifTags.Base
    thumbnail = tags.get(base.NewSubfileType, 0) & _THUMBNAIL and base.SubIFDs in tags
    if thumbnail or base.DNGVersion in tags:
        return _Raw(data)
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


class _Raw(Image.Image):
    """Developed by LibRaw when it is loaded, and upright."""

    format = "RAW"

    def __init__(self, data: bytes) -> None:
        super().__init__()
        try:
            import rawpy
        except ImportError:
            raise UnsupportedFormatError(
                "This is a camera's RAW file, such as a DNG, which needs the extra swincap[raw]. "
                "Install it, or export the photo as JPEG."
            ) from None
        self._raw: Any = rawpy.imread(io.BytesIO(data))
        sizes, self._mode, self._halved = self._raw.sizes, "RGB", False
        turned = sizes.flip in _ON_ITS_SIDE
        self._size = (sizes.height, sizes.width) if turned else (sizes.width, sizes.height)

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> Any:
        self._halved = size is not None and min(self.size) >= 2 * max(size)
        return self._halved or None

    def load(self) -> Any:
        if raw := self._raw:
            self._raw = None
            with raw:
                levels = raw.postprocess(half_size=self._halved, use_camera_wb=True)
            picture = Image.fromarray(levels.squeeze()).convert("RGB")  # a sensor may be grey
            self.im, self._size = picture.im, picture.size
        return super().load()
