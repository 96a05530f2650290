"""PNG metadata that viewers pass over, and that Pillow would refuse the picture for."""

import struct
import zlib

_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_ORIENTING = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0")
_MOST_UNPACKED = 2**20  # Pillow's own limit


def without_troublesome_chunks(data: bytes) -> bytes:
    """Drops text that says nothing of orientation, and optional chunks that are corrupt or huge."""
    view, kept, seen = memoryview(data), bytearray(), set[bytes]()
    start, place = 0, 8
    while place + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        if (end := place + 12 + length) > len(data) or kind == b"IEND":
            break
        if kind[:1].islower() and kind.isalpha() and not _is_needed(view[place:end], seen):
            kept += view[start:place]
            start = end
        place = end
    return b"".join([kept, view[start:]]) if start else data


def _is_needed(chunk: memoryview, seen: set[bytes]) -> bool:
    if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
        return False
    if (kind := bytes(chunk[4:8])) not in (*_TEXT, b"iCCP"):
        return True
    name, end, rest = bytes(chunk[8:-4]).partition(b"\0")
    key = kind if kind == b"iCCP" else name + end
    if key in seen or key not in (*_ORIENTING, b"iCCP"):
        return False
    seen.add(key)
    if kind == b"tEXt" or (kind == b"iTXt" and rest[:1] == b"\0"):
        return True
    packed = rest[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else rest[1:]
    try:
        return len(zlib.decompressobj().decompress(packed, _MOST_UNPACKED)) < _MOST_UNPACKED
    except zlib.error:
        return False
