import io
import json
import os
import shlex
import shutil
import subprocess
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

import swincap.bundles.store
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from tests.app.protocols.browsing import TURNED_BY_XMP, drop, under_a_path
from tests.app.servers import PHOTO, in_thread
from tests.scenes import encoded, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest
from tests.swincap.ocr import pages
from tests.tiny_vlm import QUESTION, reply

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def answer_to_curl(page, folder):
    """What the command that the page copies gets, when a shell runs it in this folder."""
    expect(page.locator("#result")).to_be_visible()
    page.click("#copy-curl")
    line = page.evaluate("navigator.clipboard.readText()")
    quiet = {"PATH": os.environ["PATH"], "no_proxy": "*"}
    return json.loads(subprocess.check_output(line, shell=True, cwd=folder, env=quiet))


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
        frame, stage = (page.locator(each).bounding_box() for each in ("#frame", "#stage"))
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
        page.get_by_role("button", name="Load large").click()
        expect(page.get_by_role("alert")).to_contain_text("large did not load")


@needs_curl
def test_the_copied_curl_line_runs_for_a_sample_and_a_pasted_picture(page, tiny, tmp_path):
    def run_copied():
        expect(page.locator("#caption")).to_have_text(answer_to_curl(page, tmp_path)["caption"])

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


@pytest.mark.parametrize("kind", ["WEBP", "HEIF", "TIFF", "JPEG"])
def test_a_picture_is_shown_as_the_service_read_it(page, server, kind):
    pillow_heif.register_heif_opener()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    stored = scene("red", "left", size=(960, 640)).transpose(Image.Transpose.ROTATE_90)
    page.goto(str(server.base_url))
    turn = {"xmp": TURNED_BY_XMP} if kind == "JPEG" else {"exif": exif.tobytes()}
    upload(page, encoded(stored, kind, **turn))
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
    drop(page, tmp_path)
    expect(page.get_by_role("alert")).to_contain_text("a folder")
    drop(page, items=[{"mimeType": "text/uri-list", "data": f"{server.base_url}/samples/cat.jpg"}])
    expect(page.get_by_role("alert")).to_contain_text("a link")
    upload(page, PHOTO[:200])
    expect(page.get_by_role("alert")).to_contain_text("damaged or incomplete")


def test_the_page_and_the_dark_reference_work_under_a_proxys_path(page, server):
    page.emulate_media(color_scheme="dark")
    page.goto(under_a_path(page, server))
    expect(page.locator("[name=model]")).to_contain_text("tiny")
    page.get_by_role("link", name="API reference").click()
    page.locator(".opblock-summary-path[data-path='/models']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"tiny"')
    assert np.mean(Image.open(io.BytesIO(page.screenshot())).convert("L")) < 100


def test_on_a_phone_a_tapped_tags_frame_is_in_view_after_each_tap(phone, tagged):
    with in_thread(model=str(tagged)) as server:
        phone.goto(str(server.base_url))
        upload(phone, encoded(scene("red", "right", size=(64, 96))))
        tag = phone.get_by_role("button", name="cherry tomato")
        tag.evaluate("tag => tag.scrollIntoView()")
        assert phone.evaluate("scrollY") > 200
        for _ in range(2):
            tag.tap()
            expect(phone.locator("#frame")).to_be_in_viewport(ratio=0.99)


def test_arrowing_past_a_model_does_not_load_it(page, store, monkeypatch):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", store)
    vast = shutil.copytree(store / "tiny", store / "vast")
    on_hub = {"file": None, "repository": "a/b", "download_bytes": 7 * 10**6}
    edit_manifest(vast, format_version=3, description="For <b>vast</b> things.", encoder=on_hub)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with in_thread(model="tiny") as server:
        page.goto(str(server.base_url))
        expect(page.locator("#model")).to_contain_text("vast (English, not loaded)")
        upload(page, PHOTO)
        page.locator("#model").press("ArrowDown")
        expect(page.locator("#not-loaded")).to_contain_text("download 7\u00a0MB")
        expect(page.locator("#model-description")).to_have_text("For <b>vast</b> things.")
        page.select_option("[name=tags]", "10")
        page.locator("#model").press("ArrowUp")
        expect(page.locator("#caption")).to_be_visible()
        assert not [url for url in asked if "model=vast" in url]
        for key in ("ArrowDown", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#model")).to_contain_text("vast (English)")
        expect(page.locator("#caption")).to_be_visible()
        assert "vast" in server.service.registry.models


def test_a_model_with_kinds_and_no_tags_has_no_heading_for_tags(page, tagged, tmp_path):
    write_bundle(tmp_path / "kinds", replace(read_bundle(tagged), tagger=None))
    with in_thread(model=str(tmp_path / "kinds")) as server:
        page.goto(str(server.base_url))
        upload(page, PHOTO)
        expect(page.get_by_text("Kind: photo")).to_be_visible()
        expect(page.get_by_role("heading", name="Tags")).to_be_hidden()


def answer_with(page, change):
    """Changes the service's real answers, to what no tiny model writes."""

    def changed(route):
        answer = route.fetch(post_data=PHOTO).json()
        change(answer)
        route.fulfill(json=answer)

    page.route(lambda url: "/caption?" in url, changed)


@pytest.mark.parametrize(("confidence", "is_explained"), [(0, True), (1, False)])
def test_an_alternative_that_is_surer_is_explained(page, server, confidence, is_explained):
    answer_with(page, lambda answer: answer.update(confidence=confidence))
    page.goto(str(server.base_url))
    upload(page, PHOTO)
    expect(page.locator("#alternatives li")).to_have_count(2)
    expect(page.get_by_text("an alternative can score higher")).to_be_visible(visible=is_explained)


def test_a_reply_keeps_its_line_breaks_and_all_its_marks(page, server):
    text = "- “Red”,  🍅.\n\n- <b>Left</b>!"

    def rewrite(answer):
        spans = [(word, text.index(word)) for word in ("Red", "Left")]
        answer["caption"] = text
        answer["tokens"] = [
            answer["tokens"][0] | {"text": word, "start": start, "end": start + len(word)}
            for word, start in spans
        ]

    answer_with(page, rewrite)
    page.goto(str(server.base_url))
    upload(page, PHOTO)
    expect(page.locator("#caption")).to_be_visible()
    assert page.locator("#caption").inner_text() == text


def test_an_error_has_a_button_to_try_again_unless_the_file_is_at_fault(page, server):
    page.goto(str(server.base_url))
    expect(page.locator("#model")).to_contain_text("tiny")
    page.context.set_offline(True)
    upload(page, PHOTO)
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#caption")).to_have_text(sentence())
    upload(page, b"")
    expect(page.get_by_role("alert")).to_contain_text("The file is empty")
    expect(page.get_by_role("button", name="Try again")).to_be_hidden()


@needs_curl
def test_a_prompt_goes_only_to_a_model_that_takes_one(page, tiny, tiny_vlm, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(PHOTO)
    prompt, beam = page.get_by_label("Question or instruction"), page.get_by_label("Beam width")
    with in_thread(model=str(tiny), store=tiny_vlm.parent) as server:
        page.goto(str(server.base_url))
        upload(page, PHOTO)
        beam.select_option("2")
        expect(prompt).to_be_hidden()
        page.select_option("#model", "tiny-vlm")
        prompt.fill(QUESTION)
        prompt.press("Enter")
        expect(page.locator("#caption")).to_have_text(reply())
        expect(beam).to_be_hidden()
        assert "beam_size" not in page.locator("#curl").inner_text()
        assert answer_to_curl(page, tmp_path)["caption"] == reply()

        awkward = 'It\'s "$(echo red)" & [blue] #1, or {both}?'
        prompt.fill(awkward)
        page.get_by_role("button", name="Ask").click()
        shown = shlex.split(page.locator("#curl").inner_text())[-1]
        assert parse_qs(urlsplit(shown).query)["prompt"] == [awkward]

        page.select_option("#model", "tiny")
        expect(page.locator("#caption")).to_have_text(sentence())
        expect(page.locator("#curl")).to_contain_text("beam_size=2")
        page.select_option("#model", "tiny-vlm")
        expect(prompt).to_have_value(awkward)


@needs_curl
def test_the_pictures_text_is_listed_and_framed_until_it_is_turned_off(page, tiny, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(
        picture := encoded(pages.page("Open today", "Fresh bread"))
    )
    with in_thread(model=str(tiny), text=True) as server:
        page.goto(str(server.base_url))
        upload(page, picture)
        expect(page.locator("#lines li")).to_have_text(["Open today", "Fresh bread"])
        assert "text=true" in page.locator("#curl").inner_text()
        _, top, _, bottom = answer_to_curl(page, tmp_path)["text"][1]["box"]
        page.locator("#lines button").last.hover()
        frame, stage = (page.locator(each).bounding_box() for each in ("#frame", "#stage"))
        shown = [(frame["y"] - stage["y"]) / stage["height"], frame["height"] / stage["height"]]
        assert shown == pytest.approx([top / 200, (bottom - top) / 200], abs=0.02)
        page.get_by_label("Read the text").uncheck()
        assert "text" not in answer_to_curl(page, tmp_path)
        expect(page.get_by_role("heading", name="Text in the picture")).to_be_hidden()


def test_every_example_in_the_reference_works(server):
    tried = 0
    for path, methods in server.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            parameters = operation.get("parameters", [])
            names = {each["name"]: each["example"] for each in parameters if each["in"] == "path"}
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            if names or body:
                answer = server.request(method, path.format(**names), json=body and body["example"])
                assert answer.status_code == 200, (path, answer.text)
                tried += 1
    assert tried >= 10


def test_the_reference_sends_its_example_as_it_stands(page, server):
    page.goto(f"{server.base_url}/docs")
    page.locator(".opblock-summary-path[data-path='/models/{name}/v1/chat/completions']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("block on the")
