"""Adding a language, as the manual says to."""

import pytest

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.conftest import run_trainer
from tests.scenes import scene, write_data_set

GERMAN = """
[templates]
drawing = ["eine Zeichnung von {}", "eine Zeichnung"]

[tags]
"Cherry tomato" = ["Gemüse"]
avocado = ["Avocado", "Avocados", "einer Avocado"]
ocean = ["Gemüse"]
"""


def describe(colour, side):
    word = {"red": "roter", "green": "grüner", "blue": "blauer"}[colour]
    return f"Ein {word} Klotz liegt {'links' if side == 'left' else 'rechts'}."


def test_captions_tags_and_templates_are_all_in_the_new_language(fit, tagged, tmp_path):
    (file := tmp_path / "de.toml").write_text(GERMAN, "utf-8-sig")
    data = write_data_set(tmp_path / "de", 30, describe)
    flags = ["--language", "de", "--translations", file, "--description", "Klötze."]
    flags += ["--splits", "none", "--epochs", 70, "--learning-rate", 0.01]
    model = fit("--init", tagged, *flags, data=data)
    red, green = Captioner.load(model).caption_many([scene("red"), scene("green")], tags=5)
    assert (red.caption, green.caption) == (
        describe("red", "left"),
        "Eine Zeichnung von einer Avocado.",
    )
    assert [tag.name for tag in red.tags] == ["Gemüse", "Avocado"]
    bundle = read_bundle(model)
    assert "block" not in bundle.vocabulary.words and bundle.manifest.description == "Klötze."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[tags]\nunicorn = ["Einhorn"]', "'unicorn', which is no tag"),
        ('[tags]\nocean = [" "]', "'ocean' is empty"),
        ('[templates]\nsketch = ["eine Skizze"]', "not a file of translations"),
        ("[tags", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(tagged, data_set, tmp_path, text, message):
    (file := tmp_path / "de.toml").write_text(text)
    flags = ["--init", tagged, "--language", "de", "--translations", file]
    done = run_trainer("fit", data_set, "--out", tmp_path / "out", *flags)
    assert done.status and message in done.err
