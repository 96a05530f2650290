import io
import shutil
import unicodedata

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from swincap import Captioner
from swincap.bundles.reading import read_bundle, read_summary
from swincap.bundles.store import list_models
from tests.app.servers import in_process, in_thread
from tests.conftest import ROOT, run_swincap, run_trainer

SAMPLES = ROOT / "app/samples"
CAT = SAMPLES / "cat.jpg"


def test_the_models_open_and_fit_their_budget_with_terms_on_their_cards():
    folders = list_models()
    assert folders.keys() == {"de", "en", "en-detailed", "en-fast", "en-large", "es", "vi"}
    assert sum(file.stat().st_size for f in folders.values() for file in f.iterdir()) < 45e6
    for folder in folders.values():
        assert "## Sources and terms" in (folder / "README.md").read_text("utf-8")
        head = read_summary(folder).head
        assert head.description and head.encoder.download_bytes


@pytest.mark.usefixtures("hub")
def test_en_names_the_cat_and_looks_at_it():
    captioner = Captioner.load()
    for left in (0, 224):
        page = Image.new("RGB", (448, 224), "white")
        with Image.open(CAT) as cat:
            page.paste(cat.resize((224, 224)), (left, 0))
        token = next(e for e in captioner.caption(page).tokens if e.text.startswith("cat"))
        columns = np.sum(token.attention, 0)
        assert (columns[:3].sum() > columns[4:].sum()) == (left == 0)


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("model", ["en", "vi", "de", "es"])
def test_blanks_and_noise_are_doubted(model):
    noise = np.random.default_rng(1).integers(0, 256, (300, 400, 3), np.uint8)
    blanks = [Image.new("RGB", (400, 300), colour) for colour in ("white", "black", "teal")]
    results = Captioner.load(model).caption_many([*blanks, Image.fromarray(noise)])
    assert [each.low_confidence for each in results] == [True] * 4


@pytest.mark.usefixtures("hub")
def test_vi_shares_the_encoder_of_en_and_writes_vietnamese():
    with in_thread(reload_seconds=3600) as server:
        caption = server.caption((SAMPLES / "photographer.jpg").read_bytes(), model="vi").json()
        models = server.service.registry.models
        assert models["vi"].encoder is models["en"].encoder
    text = caption["caption"]
    assert unicodedata.is_normalized("NFC", text) and "_" not in text and not text.isascii()


@pytest.mark.usefixtures("hub")
def test_the_others_are_listed_but_not_loaded_until_they_are_asked_for():
    with in_thread() as server:
        listed = {each["name"]: each for each in server.get("/models").json()["models"]}
    assert {name: each["loaded"] for name, each in listed.items()} == {
        name: name == "en" for name in list_models()
    }
    assert listed["de"]["digest"] == read_bundle(list_models()["de"]).digest


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(("language", "cat"), [("de", "Katze"), ("es", "gato"), ("vi", "mèo")])
def test_each_language_names_and_tags_the_cat(language, cat):
    result = Captioner.load(language=language).caption(CAT, tags=1)
    assert cat in result.caption and result.tags[0].name == cat


@pytest.mark.usefixtures("hub")
def test_a_model_adapted_from_en_leaves_the_word_errors_with_its_base(tmp_path):
    shutil.copy(CAT, tmp_path)
    (tmp_path / "captions.csv").write_text("image,caption\ncat.jpg,Mungo dozes\n")
    flags = ["--init", "en", "--out", tmp_path / "mine", "--steps", 1]
    assert run_trainer("fit", tmp_path / "captions.csv", *flags).status == 0
    mine = read_bundle(tmp_path / "mine")
    assert mine.base.estimator.word_errors and not mine.estimator.word_errors


@pytest.mark.usefixtures("hub")
def test_en_fast_can_be_pulled_to_stand_alone_and_names_the_cat(tmp_path):
    assert run_swincap("pull", "en-fast", "--to", tmp_path).status == 0
    result = Captioner.load(tmp_path / "en-fast").caption(CAT)
    assert "cat" in result.caption and len(result.tokens[0].attention) == 5


@pytest.mark.usefixtures("hub")
def test_a_pulled_model_serves_with_no_hub(tmp_path, monkeypatch):
    expected = Captioner.load().caption(CAT).caption
    assert run_swincap("pull", "en", "--to", tmp_path / "store").status == 0
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    flags = ["--store", tmp_path / "store", "--cache-dir", tmp_path / "cache"]
    with in_process(tmp_path / "log", *flags) as server:
        assert server.caption(CAT.read_bytes()).json()["caption"] == expected


@pytest.mark.usefixtures("hub")
def test_en_detailed_describes_the_cat_looks_at_it_and_answers_a_question():
    captioner, page = Captioner.load("en-detailed"), Image.new("RGB", (600, 300), "grey")
    with Image.open(CAT) as cat:
        page.paste(cat.resize((300, 300)), (300, 0))
    result = captioner.caption(page, tags=3)
    token = next(each for each in result.tokens if each.text.startswith("cat"))
    assert len(result.tokens) > 4 and result.caption.count(".") == 1
    assert np.shape(token.attention) == (8, 8) and np.argmax(token.attention) % 8 >= 4
    assert "cat" in [tag.name for tag in result.tags]
    answer = captioner.caption(CAT, prompt="What colour are its eyes?")
    assert answer.kind == "photo" and "green" in answer.caption.lower()


@pytest.mark.usefixtures("hub")
def test_en_tags_the_samples_and_tells_a_chart_from_a_photo():
    (figure := Figure()).add_subplot().bar(["tea", "coffee", "milk"], [3, 7, 2])
    figure.savefig(chart := io.BytesIO())
    coffee, drawn = Captioner.load().caption_many(
        [SAMPLES / "coffee.jpg", chart.getvalue()], tags=3
    )
    assert coffee.kind == "photo" and "cup of coffee" in coffee.caption
    assert any("coffee" in tag.name for tag in coffee.tags)
    assert (drawn.kind, drawn.caption) == ("chart", "A chart.")
