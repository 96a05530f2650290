import struct
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin

from swincap import BrokenImageError, UnsupportedFormatError
from swincap.images import read_photo
from tests.conftest import shared
from tests.scenes import encoded, scene
from tests.swincap.test_images import difference, pixels


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", b"\0\0maker\xff\xc0\xff\x07 notes SEFT"])
def test_a_jpeg_needs_its_pixels_and_not_its_end_marker(options, trailer):
    whole = encoded(scene(), "JPEG", **options)
    assert difference(whole[:-2] + trailer, whole) == 0
    with pytest.raises(BrokenImageError):
        read_photo(whole[:-60], 224)


def test_a_pngs_metadata_does_not_matter_unless_it_turns_the_picture():
    (notes := PngImagePlugin.PngInfo()).add_text("history", "x" * 3_000_000, zip=True)
    notes.add_text("note", "a word")
    plain = encoded(scene(), pnginfo=notes)
    assert difference(plain.replace(b"a word", b"a ward"), scene()) == 0
    notes.add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="3"/>', zip=True)
    assert difference(encoded(scene().rotate(180), pnginfo=notes), scene()) == 0


@pytest.mark.parametrize("bare", [False, True])
def test_jpeg_2000_is_read(bare):
    assert difference(encoded(scene(), "JPEG2000", no_jp2=bare), scene()) == 0


@pytest.mark.parametrize(("white", "stray"), [(1, 1.02), (1, 900), (255, 256.5), (4095, 4095)])
def test_a_stray_bright_pixel_does_not_darken_a_float_picture(white, stray):
    levels = np.tile(np.linspace(0, white, 64, dtype=np.float32), (64, 1))
    levels[0, 0] = stray
    assert pixels(encoded(Image.fromarray(levels), "TIFF")).mean() == pytest.approx(128, abs=2)


def test_what_is_not_read_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    (tags := TiffImagePlugin.ImageFileDirectory_v2())[ExifTags.Base.DNGVersion] = b"\1\4\0\0"
    deep = encoded(Image.new("F", (4, 4)), "TIFF").replace(
        *(struct.pack("<HHIH", 258, 3, 1, n) for n in (32, 64))
    )
    files = {
        "JPEG XL": b"\xff\x0a" + bytes(40),
        "RAW": encoded(scene(), "TIFF", tiffinfo=tags),
        "floating": deep,
    }
    for name, data in files.items():
        with pytest.raises(UnsupportedFormatError, match=name):
            read_photo(data, 32)


def test_the_awkward_files():
    folder = shared("inputs/awkward")
    for name in ("pano-no-eoi-trailer.jpg", "png-big-ztxt.png", "float-overshoot.tif", "raw.dng"):
        assert read_photo(folder / name, 64).pixels.std() > 30
    raw = read_photo(folder / "raw.dng", 64)
    assert (raw.width, raw.height) == (256, 256)
    with pytest.raises(UnsupportedFormatError, match="floating-point"):
        read_photo(folder / "float-rgb.tif", 64)
