import struct

import numpy as np
import pytest
from PIL import Image

from swincap.images import read_photo
from tests.scenes import encoded, scene

SHORT, LONG = 3, 4


def dng(preview, orientation, size=(1200, 800)):
    """A sensor that saw even grey, with a JPEG preview that shows something else."""
    sensor, jpeg = np.full(size[::-1], 9000, "<u2").tobytes(), encoded(preview, "JPEG")

    def directory(tags):
        entries = (
            struct.pack("<HHI4s", tag, 1, 4, value)
            if isinstance(value, bytes)
            else struct.pack(
                "<HHII", tag, *(value if isinstance(value, tuple) else (LONG, 1, value))
            )
            for tag, value in sorted(tags.items())
        )
        return (struct.pack("<H", len(tags)) + b"".join(entries) + bytes(4)).ljust(500, b"\0")

    first = {254: 1, 256: preview.width, 257: preview.height, 258: (SHORT, 1, 8), 259: 7, 262: 6}
    first |= {273: 1008, 274: (SHORT, 1, orientation), 277: 3, 279: len(jpeg), 330: 508}
    first |= {271: (2, 4, int.from_bytes(b"Cam", "little")), 50706: b"\1\4\0\0"}
    raw = {254: 0, 256: size[0], 257: size[1], 258: (SHORT, 1, 16), 259: 1, 262: 32803, 277: 1}
    raw |= {273: 1008 + len(jpeg), 279: len(sensor), 33421: (SHORT, 2, 0x20002), 33422: b"\0\1\1\2"}
    return b"II*\0\x08\0\0\0" + directory(first) + directory(raw) + jpeg + sensor


@pytest.mark.parametrize(("orientation", "degrees"), [(1, 0), (3, 180), (6, 270), (8, 90)])
def test_a_full_size_preview_is_read_upright(orientation, degrees):
    preview = scene(size=(1200, 800))
    upright = preview.rotate(degrees, expand=True)
    photo = read_photo(dng(preview, orientation), 64)
    assert (photo.width, photo.height) == upright.size
    assert np.abs(photo.pixels - read_photo(upright, 64).pixels.astype(int)).mean() < 3


def test_a_thumbnail_is_not_taken_for_the_photo():
    photo = read_photo(dng(scene(size=(240, 160)), 1), 64)
    assert (photo.width, photo.height) == (1200, 800)
    assert np.asarray(Image.fromarray(photo.pixels).convert("L")).std() < 5
