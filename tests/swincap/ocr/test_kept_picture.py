import numpy as np
import pytest
from PIL import Image

from swincap.images import MAX_KEPT_PIXELS, decode, open_image, read_photo
from tests.scenes import encoded, scene
from tests.swincap.test_raw import dng

SIZE = 1200, 800
FILES = {
    "JPEG": lambda picture: encoded(picture, "JPEG"),
    "JPEG with no end": lambda picture: encoded(picture, "JPEG")[:-2],
    "CMYK": lambda picture: encoded(picture.convert("CMYK"), "JPEG"),
    "PNG": lambda picture: encoded(picture.convert("RGBA")),
    "RAW": lambda picture: dng(picture, 1),
    "in memory": lambda picture: picture,
}


@pytest.mark.parametrize("kind", FILES)
def test_the_whole_picture_is_kept_and_the_models_pixels_do_not_change(kind):
    source = FILES[kind](picture := scene(size=SIZE))
    plain, kept = read_photo(source, 64), read_photo(source, 64, keep_picture=True)
    assert plain.picture is None and np.array_equal(plain.pixels, kept.pixels)
    assert (
        np.abs(kept.picture.astype(int) - np.asarray(picture)).mean() < 4
    )  # JPEG smooths the grain


def test_an_opened_jpeg_is_kept_whole_though_it_is_decoded_small():
    with open_image(encoded(scene(size=SIZE), "JPEG")) as image:
        photo = decode(image, 64, reduced_scale=True, keep_picture=True)
    assert photo.picture.shape == (800, 1200, 3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(4000, 3000), (2600, 1950)])
def test_a_large_picture_is_kept_smaller_in_its_own_shape(kind, size):
    photo = read_photo(encoded(Image.new("L", size), kind), 64, keep_picture=True)
    rows, columns, channels = photo.picture.shape
    assert MAX_KEPT_PIXELS / 2.1 < rows * columns <= MAX_KEPT_PIXELS
    assert (columns / rows, channels) == (pytest.approx(4 / 3, abs=0.01), 3)
