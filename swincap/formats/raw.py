"""Cameras' RAW files, through LibRaw."""

import contextlib
import importlib.util
import io
from typing import Any

from PIL import Image

from swincap.errors import ImageTooLargeError, UnsupportedFormatError
from swincap.formats.jpeg import Jpeg

RAW_SUFFIXES = frozenset(
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .orf .rw2 .rwl .raf .pef .srw .mrw".split()
)
# Canon's three, Olympus, Panasonic, Fujifilm and Minolta. The others start as any TIFF does.
RAW_SIGNATURE = (
    rb"II\*\0....CR\x02|....ftypcrx |II\x1a\0\0\0HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|\0MRM"
)

_LEAST_PREVIEW = 1024  # pixels on the longer side: a smaller one is a thumbnail
_MOST_DEVELOPED = 64_000_000  # pixels
_UPRIGHT = {  # by LibRaw's flips
    3: Image.Transpose.ROTATE_180,
    5: Image.Transpose.ROTATE_90,
    6: Image.Transpose.ROTATE_270,
}


def reads_raw() -> bool:
    return importlib.util.find_spec("rawpy") is not None


class Raw(Image.Image):
    """Upright. Loads the camera's own preview, or with none develops the sensor's values."""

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
        sizes, self._mode = self._raw.sizes, "RGB"
        self._drafted: tuple[int, int] | None = None
        turned = sizes.flip in (5, 6)
        self._size = (sizes.height, sizes.width) if turned else (sizes.width, sizes.height)

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> Any:
        self._drafted = size
        return size

    def load(self) -> Any:
        if raw := self._raw:
            self._raw = None
            with raw:
                picture = (self._preview(raw) or self._developed(raw)).convert("RGB")
            self.im, self._size = picture.im, picture.size
        return super().load()

    def _preview(self, raw: Any) -> Image.Image | None:
        import rawpy

        with contextlib.suppress(rawpy.LibRawError, OSError, SyntaxError):
            thumbnail = raw.extract_thumb()
            if thumbnail.format != rawpy.ThumbFormat.JPEG:
                return None
            preview = Jpeg(thumbnail.data)
            is_usable = _LEAST_PREVIEW <= max(preview.size) <= 2 * max(self.size)
            if not is_usable or preview.has_too_many_scans():
                return None
            preview.draft(None, self._drafted)
            preview.load()
            sensor = raw.sizes
            as_the_sensor = (preview.width >= preview.height) == (sensor.width >= sensor.height)
            turn = _UPRIGHT.get(sensor.flip) if as_the_sensor else None  # else it is turned already
            return preview if turn is None else preview.transpose(turn)
        return None

    def _developed(self, raw: Any) -> Image.Image:
        if self.width * self.height > _MOST_DEVELOPED:
            raise ImageTooLargeError(
                f"The RAW file has no preview, and over {_MOST_DEVELOPED // 10**6} megapixels. "
                "Export it as JPEG."
            )
        halved = self._drafted is not None and min(self.size) >= 2 * max(self._drafted)
        levels = raw.postprocess(half_size=halved, use_camera_wb=True)
        return Image.fromarray(levels.squeeze())  # a sensor may be grey
