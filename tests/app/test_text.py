"""The text in pictures, through the service and the library."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from app.folders.xmp.packet import Xmp
from swincap import Captioner
from swincap.captioner import load_model
from swincap.captions.options import Options
from tests.app.protocols.test_photo_libraries import ollama_of
from tests.app.servers import in_thread
from tests.conftest import run_swincap
from tests.scenes import encoded, scene, sentence
from tests.swincap.ocr.pages import page

BANNER = page("Summer sale", size=(480, 320), points=44)  # to the tiny model, a blank
QUOTING = "A graphic with the text “Summer sale”."


def test_a_caption_quotes_the_main_text_and_those_words_have_its_box(tagged):
    result = Captioner.load(tagged).caption(BANNER, text=True, num_captions=2)
    (line,), word = result.text, result.tokens[-1]
    assert (result.caption, line.text) == (QUOTING, "Summer sale")
    assert [each.caption for each in result.alternatives] == ["A blank picture."]
    assert [result.caption[t.start : t.end] for t in result.tokens] == [
        t.text for t in result.tokens
    ]
    assert (word.text, word.box) == ("sale", line.box) and line.box[3] < 90
    assert sum(word.attention[0][:3]) == pytest.approx(1, abs=0.1)


def test_bans_and_the_length_hold_for_quotations_and_the_lines_stay(tagged):
    for banned, options in (("SALE", {}), ("text summer", {}), ("", {"max_length": 6})):
        result = Captioner.load(tagged, banned_words=banned).caption(BANNER, text=True, **options)
        assert (result.caption, result.text[0].text) == ("A blank picture.", "Summer sale")


def test_any_model_gives_the_lines_and_is_charged_for_them(tiny, tiny_vlm):
    for folder in (tiny, tiny_vlm):
        model = load_model(folder)
        banner, photo = Captioner(model).caption_many([BANNER, scene()], text=True)
        assert (banner.text[0].text, photo.text, photo.caption) == ("Summer sale", [], sentence())
        assert model.cost(Options(text=True)) > model.cost(Options()) + 10


def test_it_is_off_unless_the_request_or_the_server_turns_it_on(tagged):
    file = encoded(BANNER)
    with in_thread(model=str(tagged)) as server:
        assert "text" not in server.caption(file).json()
        assert server.caption(file, text=True).json()["text"][0].keys() == {
            "text",
            "confidence",
            "box",
        }
        form = server.post("/caption", files={"image": file}, data={"text": "a", "prompt": "b"})
        assert form.status_code == 200
    with in_thread(model=str(tagged), text=True) as server, ollama_of(server) as client:
        assert server.caption(file).json()["caption"] == QUOTING
        assert "text" not in server.caption(file, text=False).json()
        assert client.generate("tagged", images=[file]).response == QUOTING
        assert server.post("/models/tagged", content=file).json() == [{"generated_text": QUOTING}]


def test_rows_and_sidecars_hold_it_as_text_and_a_correction_stays(tagged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page("=SUM(A1) <b> & more", size=(640, 320), points=40).save("sheet.png")

    def run(*flags):
        assert run_swincap("caption", "sheet.png", "--model", tagged, "--text", *flags).status == 0

    def cell():
        return next(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))["text"]

    run("-o", "out.json")
    (line,) = json.loads(Path("out.json").read_text())[0]["text"]
    run("-o", "out.csv")
    assert cell() == f"'{line['text']}" and line["text"].startswith("=SUM(A1) <b>")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"more", b"mine"))
    run("-o", "out.csv", "--tags", 1)
    assert cell().endswith("mine")
    if shutil.which("exiftool"):
        run("--format", "xmp")
        (description,) = set(Xmp.read(Path("sheet.png.xmp")).values("dc:description"))
        assert description.splitlines()[1] == line["text"]
