"""Choosing a model by its language, and what the lists of models say of each."""

import json
import shutil

import pytest

import swincap.bundles.store
from swincap import Captioner, InvalidOptionError
from tests.app.servers import PHOTO, in_thread
from tests.conftest import run_swincap


@pytest.fixture
def store(tiny, tmp_path, monkeypatch):
    """Built in are en, de and large, whose encoder is on the hub. The store has three more."""
    languages = {"built-in": ["en en", "de de", "large vi"], "store": ["a de", "b fr-CA", "c en"]}
    for place, models in languages.items():
        for name, language in map(str.split, models):
            file = shutil.copytree(tiny, tmp_path / place / name) / "manifest.json"
            fields = json.loads(file.read_text()) | {"language": language}
            if name == "large":
                fields |= {"format_version": 3, "description": "For <large> things."}
                fields["encoder"] |= {
                    "file": None,
                    "repository": "a/b",
                    "download_bytes": 7 * 10**6,
                }
            file.write_text(json.dumps(fields))
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", tmp_path / "built-in")
    return tmp_path / "store"


def test_a_language_picks_the_default_model_then_a_built_in_one_then_the_stores(store):
    with in_thread(store=store, model="c") as server:
        asked = ["en", "de", "DE_at", "fr", ""]
        names = [server.caption(language=each).json()["model"]["name"] for each in asked]
        assert names == ["c", "de", "de", "b", "c"]
        assert server.caption(language="de", model="a").json()["model"]["name"] == "a"
        unknown, other = server.caption(language="ja"), server.caption(language="de", model="b")
    assert unknown.status_code == other.status_code == 422
    assert "de, en, fr, vi." in unknown.text and "b writes fr-CA" in other.text


def test_the_library_and_the_commands_choose_in_the_same_way(store, tmp_path, monkeypatch):
    assert Captioner.load(language="de", store=store).model.name == "de"
    with pytest.raises(InvalidOptionError, match="en writes en"):
        Captioner.load("en", language="de")
    with in_thread(store=store, language="fr") as server:
        assert server.caption().json()["model"]["name"] == "b"
    (photo := tmp_path / "photo.png").write_bytes(PHOTO)
    monkeypatch.setenv("SWINCAP_MODEL", "a")
    flags = ["caption", photo, "--json", "--store", store, "--language"]
    names = [json.loads(run_swincap(*flags, each).out)["model"]["name"] for each in ("de", "fr")]
    assert names == ["a", "b"]
    assert "de, en, fr, vi." in run_swincap(*flags, "ja").err
    assert "c writes en" in run_swincap(*flags, "de", "--model", "c").err


def test_each_model_says_what_it_is_for_and_what_it_would_download(store):
    with in_thread(store=store) as server:
        listed = {each["name"]: each for each in server.get("/models").json()["models"]}
    assert [listed[name]["download_bytes"] for name in ("en", "de", "large")] == [0, 0, 7 * 10**6]
    assert listed["large"]["description"] == "For <large> things."
    lines = run_swincap("models").out.splitlines()
    assert lines[0].endswith("nothing to download")
    assert lines[2].endswith("downloads 7 MB\tFor <large> things.")
