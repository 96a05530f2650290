import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from swincap import BrokenImageError, ImageError, ImageTooLargeError, UnsupportedFormatError, images
from swincap.images import read_photo
from tests.conftest import shared
from tests.scenes import encoded, scene

pillow_heif.register_heif_opener()
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]
SAVED = {kind: encoded(scene(), kind) for kind in FORMATS}
SCANS = b"\xff\xda\0\x08\x01\x01\0\0\0\0" * 300


def pixels(source):
    return read_photo(source, 32).pixels.astype(int)


def difference(source, expected):
    return np.abs(pixels(source) - pixels(expected)).mean()


def png_declaring(width, height):
    data = bytearray(encoded(Image.new("L", (1, 1))))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def jpeg_declaring(width, height):
    data = bytearray(SAVED["JPEG"])
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return bytes(data)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_shows_the_same_picture(kind):
    photo = read_photo(SAVED[kind], 32)
    assert (photo.width, photo.height) == (96, 64)
    assert difference(SAVED[kind], scene()) < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photo_is_read_upright(kind, orientation):
    upright = scene().transform((96, 64), Image.Transform.AFFINE, (1, 0, 0, 0, 1, 14))
    undo = upright.copy()
    undo.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = Image.fromarray(np.array(ImageOps.exif_transpose(undo)))
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(stored, kind, exif=exif.tobytes())
    photo = read_photo(data, 32)
    assert (photo.width, photo.height) == (96, 64)
    assert difference(data, upright) < 6
    assert difference(Image.open(io.BytesIO(data)), upright) < 6


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {"progressive": True}), ("CMYK", {}), ("L", {})]
)
def test_kinds_of_jpeg(mode, options):
    image = scene().convert(mode)
    assert difference(encoded(image, "JPEG", **options), image.convert("RGB")) < 6


@pytest.mark.parametrize("kind", ["MPO", "GIF", "PNG", "WEBP", "TIFF"])
def test_only_the_first_of_several_pictures_is_read(kind):
    data = encoded(scene(), kind, save_all=True, append_images=[scene("blue", "right")])
    assert difference(data, scene()) < 6


@pytest.mark.parametrize(
    ("kind", "level"),
    [("PNG", np.uint16(32896)), ("TIFF", np.uint16(32896)), ("TIFF", np.float32(128 / 255))],
)
def test_deep_grey_is_scaled_and_not_clipped(kind, level):
    assert (pixels(encoded(Image.fromarray(np.full((4, 4), level)), kind)) == 128).all()


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (4, 4), (0, 0, 0, 128)), {}, 127),
        (Image.new("LA", (4, 4), (0, 0)), {}, 255),
        (Image.new("P", (4, 4)), {"transparency": 0}, 255),
        (Image.new("RGB", (4, 4), (1, 2, 3)), {"transparency": (1, 2, 3)}, 255),
        (Image.new("I;16", (4, 4), 700), {"transparency": 700}, 255),
    ],
)
def test_transparency_is_blended_on_white(image, options, expected):
    assert (pixels(encoded(image, **options)) == expected).all()


def test_a_colour_profile_is_applied_and_a_corrupt_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "odd!".encode("utf-16-be"))
    red, blue = Image.new("RGB", (4, 4), "red"), Image.new("RGB", (4, 4), "blue")
    assert difference(encoded(red, icc_profile=swapped), blue) < 2
    assert difference(encoded(red, icc_profile=b"nonsense"), red) == 0


def test_corrupt_exif_does_not_lose_the_picture():
    assert difference(encoded(scene(), "JPEG", exif=b"Exif\0\0nonsense"), scene()) < 6


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 1), (16320, 12240)])
def test_sizes_from_one_pixel_to_200_megapixels(size):
    photo = read_photo(encoded(Image.new("L", size, 90), "JPEG"), 32)
    assert (photo.width, photo.height) == size
    assert np.abs(photo.pixels.astype(int) - 90).max() <= 1


def test_a_given_pil_image_is_left_as_it_was():
    with Image.open(io.BytesIO(encoded(scene(size=(800, 600)), "JPEG"))) as image:
        read_photo(image, 32)
        assert image.size == (800, 600)


@pytest.mark.parametrize(
    "data",
    [
        png_declaring(9000, 9000),
        png_declaring(12000, 12000),
        png_declaring(2**31 - 1, 2**31 - 1),
        png_declaring(1, 50_000_000),
        jpeg_declaring(60000, 60000),
        SAVED["GIF"][:6] + b"\xff\xff\xff\xff" + SAVED["GIF"][10:],
        encoded(scene(), "JPEG", progressive=True)[:-2] + SCANS + b"\xff\xd9",
        SAVED["JPEG"].partition(b"\xff\xda")[0] + SCANS + b"\xff\xd9",  # one channel at a time
    ],
    ids=range(8),
)
def test_a_small_file_that_would_cost_too_much_is_refused_by_its_header(data):
    with pytest.raises(ImageTooLargeError):
        images.open_image(data)


def test_scans_after_a_whole_sequential_one_are_never_decoded():
    """Which is why they need not be counted."""
    assert difference(SAVED["JPEG"][:-2] + SCANS + b"\xff\xd9", SAVED["JPEG"]) == 0


@pytest.mark.parametrize(
    "data", [b"", b"hello", b"%!PS-Adobe-3.0 EPSF-3.0", b"BMW cars are a make of car"]
)
def test_other_files_are_told_which_formats_work(data):
    with pytest.raises(UnsupportedFormatError, match="JPEG, PNG"):
        read_photo(data, 32)


def test_heic_without_the_extra_names_it(monkeypatch):
    images._register_heif.cache_clear()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnsupportedFormatError, match=r"swincap\[heic\]"):
        read_photo(SAVED["HEIF"], 32)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_file_cut_short_is_broken(kind, share):
    with pytest.raises(BrokenImageError):
        read_photo(SAVED[kind][: int(len(SAVED[kind]) * share)], 32)


@st.composite
def mutated_images(draw):
    data = bytearray(SAVED[draw(st.sampled_from(FORMATS))])
    for _ in range(draw(st.integers(1, 6))):
        start = draw(st.integers(0, 300) | st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 4))] = draw(st.binary(max_size=4))
    return bytes(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=400)
@given(mutated_images())
def test_a_mutated_image_is_read_or_refused(data):
    try:
        assert read_photo(data, 32).pixels.shape == (32, 32, 3)
    except ImageError as error:
        assert type(error) is not ImageError


def test_real_photos_in_all_eight_orientations():
    files = sorted(shared("inputs/exif-orientation").glob("*.jpg"))
    assert len(files) == 8
    assert len({(p.width, p.height) for p in (read_photo(file, 32) for file in files)}) == 1
    assert max(difference(file, files[0]) for file in files) < 3


def test_all_of_pngsuite_is_read():
    files = sorted(shared("inputs/pngsuite").glob("*.png"))
    assert [pixels(file).shape for file in files] == [(32, 32, 3)] * 161
