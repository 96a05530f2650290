import io
import json
import os
import shutil
import subprocess

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

import swincap.bundles.store
from tests.app.servers import PHOTO, in_thread
from tests.scenes import encoded, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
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
        for key, result in (("wrong", "#key-form #key-error"), ("secret", "#warning")):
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
        left, _, right, _ = server.caption(encoded(scene("red", "right")), tags=1).json()["tags"][
            0
        ]["box"]
        shown = [(frame["x"] - stage["x"]) / stage["width"], frame["width"] / stage["width"]]
        assert shown == pytest.approx([left / 96, (right - left) / 96], abs=0.02)


def test_the_page_waits_for_a_model_that_is_loading(page, tiny):
    with in_thread(model=str(tiny), start=False) as server:
        page.goto(str(server.base_url))
        upload(page, PHOTO)
        expect(page.locator("#status")).to_contain_text("loading")
        server.service.start()
        expect(page.locator("#caption")).to_have_text(sentence())
        expect(page.locator("[name=model]")).to_have_text("tiny (English)")


def test_a_model_that_fails_to_load_is_shown(page, store, monkeypatch):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", store)
    large = shutil.copytree(store / "tiny", store / "large")
    edit_manifest(large, encoder={"file": "/absent", "sha256": "0" * 64})
    with in_thread(model="tiny") as server:
        page.goto(str(server.base_url))
        page.select_option("[name=model]", "large")
        upload(page, PHOTO)
        expect(page.get_by_role("alert")).to_contain_text("large did not load")


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_copied_curl_line_runs_for_a_sample_and_a_pasted_picture(page, tiny, tmp_path):
    def run_copied():
        expect(page.locator("#result")).to_be_visible()
        page.click("#copy-curl")
        line = page.evaluate("navigator.clipboard.readText()")
        quiet = {"PATH": os.environ["PATH"], "no_proxy": "*"}
        answer = json.loads(subprocess.check_output(line, shell=True, cwd=tmp_path, env=quiet))
        expect(page.locator("#caption")).to_have_text(answer["caption"])

    with in_thread(model=str(tiny), api_key="it's secret") as server:
        page.goto(str(server.base_url))
        page.get_by_label("API key").fill("it's secret")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Sample: a cat").click()
        run_copied()
        page.evaluate(
            """(bytes) => {
                const clipboardData = new DataTransfer();
                clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
                dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
            }""",
            list(PHOTO),
        )
        with page.expect_download() as download:
            page.click("#save-link")
        download.value.save_as(tmp_path / download.value.suggested_filename)
        run_copied()


def test_the_page_says_when_alternatives_widen_the_beam(page, server):
    page.goto(str(server.base_url))
    page.select_option("[name=beam_size]", "1")
    expect(page.locator("#widened")).to_contain_text("widen the beam to 3")
    page.select_option("[name=num_captions]", label="0")
    expect(page.locator("#widened")).to_be_hidden()


@pytest.mark.parametrize("kind", ["WEBP", "HEIF", "TIFF"])
def test_a_picture_is_shown_as_the_service_read_it(page, server, kind):
    pillow_heif.register_heif_opener()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    stored = scene("red", "left", size=(960, 640)).transpose(Image.Transpose.ROTATE_90)
    page.goto(str(server.base_url))
    upload(page, encoded(stored, kind, exif=exif.tobytes()))
    expect(page.locator("#photo")).to_have_js_property("naturalWidth", 896)
    left, right = halves(page)
    shape = page.locator("#stage").bounding_box()
    assert left[0] > right[0] + 30 and shape["width"] > shape["height"]


def test_on_a_phone_a_second_photos_caption_is_in_view(page, server):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(str(server.base_url))
    for sample in ("cat", "cup of coffee"):
        page.get_by_role("button", name=f"Sample: a {sample}").click()
        expect(page.locator("#caption")).to_be_in_viewport()


def test_a_dropped_folder_or_link_and_a_broken_file_get_their_own_words(page, server, tmp_path):
    page.goto(str(server.base_url))
    browser = page.context.new_cdp_session(page)
    link = {"mimeType": "text/uri-list", "data": f"{server.base_url}/samples/cat.jpg"}
    for data, words in (
        ({"items": [], "files": [str(tmp_path)]}, "a folder"),
        ({"items": [link]}, "a link"),
    ):
        for step in ("dragEnter", "dragOver", "drop"):
            event = {"type": step, "x": 99, "y": 99, "data": data | {"dragOperationsMask": 1}}
            browser.send("Input.dispatchDragEvent", event)
        expect(page.get_by_role("alert")).to_contain_text(words)
    upload(page, PHOTO[:200])
    expect(page.get_by_role("alert")).to_contain_text("damaged or incomplete")


def test_the_page_and_the_dark_reference_work_under_a_proxys_path(page, server):
    def proxy(route):
        base, found, path = route.request.url.partition("/photos/")
        route.fulfill(response=route.fetch(url=f"{base}/{path}")) if found else route.abort()

    page.route(lambda url: url.startswith("http"), proxy)
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.base_url}/photos/")
    expect(page.locator("[name=model]")).to_contain_text("tiny")
    page.get_by_role("link", name="API reference").click()
    page.locator(".opblock-summary-path[data-path='/models']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"tiny"')
    assert np.mean(Image.open(io.BytesIO(page.screenshot())).convert("L")) < 100
