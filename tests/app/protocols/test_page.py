import io
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

from tests.app.servers import PHOTO, in_thread
from tests.scenes import encoded, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails a test whose page throws, or asks any other host for anything."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda r: "//127.0.0.1:" in r.url or r.url.startswith("data:") or faults.append(r.url),
        )
        yield page
    assert not faults


def upload(page, data, name="photo.jpg"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/jpeg", "buffer": data})


def halves(page):
    """The mean colour of the picture's left and right halves, as they are on the screen."""
    pixels = np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))
    return np.array([half.mean((0, 1)) for half in np.array_split(pixels, 2, axis=1)])


@pytest.mark.parametrize(("side", "half"), [("left", 0), ("right", 1)])
def test_a_word_lights_its_part_of_a_rotated_phone_photo(page, server, side, half):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    stored = scene("red", side, size=(960, 640)).transpose(Image.Transpose.ROTATE_90)
    photo = encoded(stored, "JPEG", exif=exif, quality=95)
    page.goto(str(server.base_url))
    upload(page, photo)
    expect(page.locator("#caption")).to_have_text(sentence("red", side))
    plain, shape = halves(page), page.locator("#stage").bounding_box()
    assert shape["width"] / shape["height"] == pytest.approx(1.5, abs=0.02)
    assert plain[:, 0].argmax() == half
    page.locator("#caption button").first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#where")).to_contain_text("“red”")
    assert (halves(page).sum(1) / plain.sum(1)).argmax() == half


def test_options_copying_and_the_curl_line_on_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(str(server.base_url))
    upload(page, PHOTO, name="<img src=x> it's.jpg")
    page.select_option("[name=num_captions]", label="4")
    expect(page.locator("#alternatives li")).to_have_count(4)
    expect(page.locator("#curl")).to_contain_text("'@<img src=x> it'\\''s.jpg'")
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()") == sentence()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_sample_is_captioned_and_an_error_is_in_words(page, server):
    page.goto(str(server.base_url))
    page.get_by_role("button", name="Sample: a cat").click()
    expect(page.locator("#caption")).to_contain_text("block")
    upload(page, b"not a photo")
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    expect(page.locator("#result")).to_be_hidden()


def test_the_page_asks_for_the_key_and_warns_of_low_confidence(page, store):
    edit_manifest(store / "tiny", low_confidence_below=1)
    with in_thread(store=store, model="tiny", api_key="secret") as server:
        page.goto(str(server.base_url))
        upload(page, PHOTO)
        for key, result in (("wrong", "#error"), ("secret", "#warning")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator(result)).to_be_visible()
        assert "secret" not in page.locator("#curl").inner_text()


def test_the_api_reference_needs_no_other_host(page, server):
    page.goto(f"{server.base_url}/docs")
    expect(page.get_by_text("/caption/batch").first).to_be_visible()


def test_pointing_at_a_tag_frames_it(page, tagged):
    with in_thread(model=str(tagged)) as server:
        page.goto(str(server.base_url))
        upload(page, encoded(scene("red", "right")))
        expect(page.locator("#kind")).to_contain_text("photo")
        page.get_by_role("button", name="cherry tomato").focus()
        frame, stage = (page.locator(each).bounding_box() for each in ("#tag-box", "#stage"))
        assert frame["x"] + frame["width"] / 2 > stage["x"] + stage["width"] / 2
