import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from swincap.images import read_photo
from swincap.ocr import reader as reading
from swincap.ocr.lines import UNREADABLE
from swincap.ocr.reader import TextReader
from swincap.ocr.tesseract import reads_vietnamese
from tests.conftest import ROOT
from tests.scenes import encoded
from tests.swincap.ocr.pages import page

READER = TextReader()
VIETNAMESE = [
    "Việt Nam",
    "Chỉnh sửa hồ sơ",
    "BỆNH VIỆN",
    "Những người đàn ông đang chơi",
    "Lịch sử",
]
OTHERS = ["Größe ändern für Bücher", "¿Dónde está el niño?", "Log in to the map", "Sí, mañana"]


def read(source):
    photo = read_photo(source, 32, keep_picture=True)
    return READER.read(photo.picture, photo.width, photo.height)


def texts(source):
    return [line.text for line in read(source)]


@pytest.fixture
def tesseract():
    if not reads_vietnamese():
        pytest.skip("needs Tesseract with Vietnamese")


@pytest.fixture
def no_programs(monkeypatch, tmp_path):
    """The only programs are those that the test puts in this folder."""
    monkeypatch.setenv("PATH", str(tmp_path))
    reads_vietnamese.cache_clear()
    yield tmp_path
    reads_vietnamese.cache_clear()


@pytest.mark.parametrize("text", OTHERS)
def test_german_spanish_and_english_come_back_as_written(text):
    assert texts(page(text)) == [text]


@pytest.mark.usefixtures("no_programs")
def test_other_languages_need_no_tesseract():
    assert texts(page(*OTHERS, size=(480, 260))) == OTHERS


@pytest.mark.usefixtures("tesseract")
@pytest.mark.parametrize("colours", [{}, {"ground": "navy", "ink": "white"}])
@pytest.mark.parametrize("text", VIETNAMESE)
def test_vietnamese_comes_back_with_its_accents(text, colours):
    assert texts(page(text, size=(520, 80), **colours)) == [text]


@pytest.mark.usefixtures("tesseract")
def test_vietnamese_is_read_among_other_languages():
    lines = ["Größe ändern", "Tài khoản Google", "Welcome, visitors of Hà Nội"]
    assert texts(page(*lines)) == lines


@pytest.mark.usefixtures("no_programs")
@pytest.mark.parametrize("text", VIETNAMESE)
def test_without_tesseract_a_vietnamese_word_is_right_or_marked(text):
    (line,) = read(page(text, size=(520, 80)))
    assert UNREADABLE in line.text and line.confidence < 0.6
    assert set(line.text.split()) <= {UNREADABLE, *text.split()}


@pytest.mark.usefixtures("tesseract")
@pytest.mark.parametrize("text", ["Hủy", "Giảm 50.000đ"])
def test_a_lone_short_word_and_a_price_are_read(text):
    assert texts(page(text)) == [text]


def test_a_tesseract_that_fails_is_as_none(no_programs, caplog):
    (program := no_programs / "tesseract").write_text('#!/bin/sh\necho vie\n[ "$#" = 1 ]\n')
    program.chmod(0o755)
    assert texts(page("Lịch sử")) == [f"{UNREADABLE} {UNREADABLE}"]
    assert "Tesseract failed" in caplog.text


def test_boxes_are_in_the_pixels_of_a_large_turned_original():
    upright = page("Edit profile", size=(3000, 2000), points=120)
    (exif := Image.Exif())[0x0112] = 6
    (line,) = read(encoded(upright.rotate(90, expand=True), "JPEG", exif=exif))
    inked = upright.convert("L").point(lambda shade: shade < 128).getbbox()
    assert line.text == "Edit profile"
    assert line.box == pytest.approx(inked, abs=60)


def test_very_large_type_is_read():
    assert texts(page("Open", size=(1400, 600), points=400)) == ["Open"]


def test_small_print_on_a_large_screen_is_found():
    assert texts(page("Connection lost", size=(1920, 1080), points=12)) == ["Connection lost"]


@pytest.mark.parametrize("degrees", [10, 90, 270])
def test_a_tilted_or_upright_line_is_read(degrees):
    turned = page("Summer sale", size=(260, 80)).rotate(
        degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white"
    )
    assert texts(turned) == ["Summer sale"]


@pytest.mark.parametrize("name", ["cat.jpg", "coffee.jpg"])
def test_a_photo_without_text_gets_none(name):
    assert read(ROOT / "app/samples" / name) == []


@pytest.mark.parametrize("size", [(1, 1), (50_000, 1), (2, 50_000), (300, 200)])
def test_noise_of_any_shape_gets_none(size):
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    assert READER.read(noise, *size) == []


def test_past_the_limit_on_lines_the_smallest_are_left_out(monkeypatch):
    picture = page("small print", "more of it", points=14)
    picture.paste(page("Headline", size=(480, 100), points=48), (0, 100))
    monkeypatch.setattr(reading, "MAX_LINES", 1)
    assert texts(picture) == ["Headline"]


def test_threads_share_a_new_reader():
    reader, words = TextReader(), ["first", "second", "third", "fourth"]
    pictures = [np.asarray(page(word, size=(200, 80))) for word in words]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda picture: reader.read(picture, 200, 80), pictures)
    assert [line.text for (line,) in results] == words


def test_it_works_on_the_callers_thread_and_opens_no_socket(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    reader, picture = TextReader(), np.asarray(page("Edit profile", size=(900, 600)))
    reader.read(picture, 900, 600)
    whole, own = time.process_time(), time.thread_time()
    assert reader.read(picture, 900, 600)
    assert time.thread_time() - own > 0.9 * (time.process_time() - whole)


def test_nothing_heavy_is_imported_before_text_is_read():
    program = (
        "import sys, numpy, swincap.ocr.quoting, swincap.ocr.reader as r; r.TextReader();"
        "print({'cv2', 'rapidocr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b"set()"
