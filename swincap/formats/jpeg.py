"""JPEG files, and those among them that have every pixel and no end marker."""

import io
import re

from PIL import Image, JpegImagePlugin

_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_BETWEEN_SCANS = b"\xc4\xda\xdb\xdd"
_FILLERS = bytes(256), bytes(range(254, 0, -1))
_END = b"\xff\xd9"

MAX_JPEG_SCANS = 256  # cameras write about 10, and each is a pass over the whole picture
_SCAN = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e][\x01-\x04]")


class Jpeg(JpegImagePlugin.JpegImageFile):
    """Made directly, since `Image.open` would apply Pillow's pixel limit, which is below ours."""

    def __init__(self, data: bytes) -> None:
        super().__init__(stream := io.BytesIO(data))
        self._data, self._first_scan = data, stream.tell()

    def has_too_many_scans(self) -> bool:
        """A camera's file is not searched: a sequential scan of every channel is the only one."""
        channels = self.layers
        header = b"\xff\xda\0%c%c" % (6 + 2 * channels, channels)
        is_whole = self._data.startswith(header, self._first_scan - 8 - 2 * channels)
        if is_whole and not self.info.get("progressive"):
            return False
        return len(_SCAN.findall(self._data)) > MAX_JPEG_SCANS

    def with_end_marker(self, size: int) -> Image.Image | None:
        """Decoded, if the pixels are the same whatever follows the data. Else some are missing."""
        end, pictures = self._end_of_scans(), []
        for filler in _FILLERS:
            picture = Jpeg(self._data[:end] + filler + _END)
            picture.draft(None, (size, size))
            picture.load()
            pictures.append(picture)
        return pictures[0] if pictures[0].tobytes() == pictures[1].tobytes() else None

    def _end_of_scans(self) -> int:
        data, place = self._data, self._first_scan
        while marker := _MARKER.search(data, place):
            if not (self.info.get("progressive") and marker[0][1] in _BETWEEN_SCANS):
                return marker.start()
            place = marker.end() + max(2, int.from_bytes(data[marker.end() : marker.end() + 2]))
        return len(data)
