import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

import swincap.bundles.store
from swincap import Captioner
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from tests.conftest import FORMAT_1, run_trainer
from tests.scenes import KINDS, scene, sentence, write_data_set
from tests.training.commands.test_adapting import stripes
from tests.training.conftest import captions_of


def brick(colour, side):
    return f"{colour.title()} brick, {side}."


@pytest.fixture(scope="module")
def corrected(tiny, tmp_path_factory):
    """Two photos of red bricks are called pink, which no model that left them out can know."""
    folder = tmp_path_factory.mktemp("corrected")
    data = write_data_set(folder / "photos", 36, brick)
    data.write_text(data.read_text().replace("Red", "Pink", 2))
    flags = ["--init", tiny, "--learning-rate", 0.01, "--steps", 40, "--out", folder / "mine"]
    done = run_trainer("fit", data, *flags)
    assert done.status == 0, done.err
    return folder / "mine", data, done.err


def test_every_photo_trains_and_is_judged_by_a_model_that_left_it_out(corrected):
    model, _, said = corrected
    assert "Training on 36 captions" in said
    assert "It worked. 34 of 36 cross-validated captions were exactly right" in said
    assert captions_of(model) == [brick(*kind) for kind in KINDS]
    outcome = json.loads((model.with_name("mine.run") / "outcome.json").read_text())
    assert len(outcome["test_captions"]) == 36 and outcome["scores"].keys() == {"dev", "test"}


def test_the_report_shows_the_photos_of_the_commonest_mistakes(corrected):
    model, _, said = corrected
    assert 'The commonest mistakes were "red" for "pink" (2).' in said
    report = model.with_name("mine.run")
    page = (report / "report.html").read_text()
    assert "<figcaption>0.png" in page and "<figcaption>1.png" in page
    with Image.open(report / "confused-1-2.jpg") as picture:
        assert picture.size == (224, 150)


def test_the_model_is_least_sure_where_its_captions_disagreed(corrected):
    captioner = Captioner.load(corrected[0])
    red, green, blue = (captioner.caption(scene(c, seed=99)) for c in ("red", "green", "blue"))
    assert red.confidence < min(green.confidence, blue.confidence)
    assert not green.low_confidence


def test_a_photos_caption_does_not_depend_on_its_batch(corrected):
    captioner, photos = Captioner.load(corrected[0]), [scene(*kind, seed=99) for kind in KINDS]
    assert [each.confidence for each in captioner.caption_many(photos)] == [
        captioner.caption(each).confidence for each in photos
    ]


def test_the_classifier_of_words_changes_captions_only_inside_the_domain(corrected, tmp_path):
    bundle = replace(read_bundle(corrected[0]), base=None)
    classifier = bundle.word_classifier
    contrary = replace(classifier, weight=-classifier.weight, blend=5 * classifier.blend)
    photos, answers = [scene("green", seed=99), stripes("down", 0)], []
    for name, own in {"with": contrary, "without": None}.items():
        folder = write_bundle(tmp_path / name, replace(bundle, word_classifier=own)).folder
        answers.append([each.tokens for each in Captioner.load(folder).caption_many(photos)])
    assert answers[0][0] != answers[1][0] and answers[0][1] == answers[1][1]


def test_an_earlier_release_is_told_to_upgrade_also_when_the_model_is_a_base(corrected, fit):
    model, data, _ = corrected
    again = read_bundle(fit("--init", model, "--splits", "none", "--steps", 1, data=data))
    assert again.base.word_classifier and not again.word_classifier
    assert read_bundle(model).manifest.format_version == again.manifest.format_version == 3


def test_evaluate_warns_that_the_model_saw_every_photo(corrected):
    model, data, _ = corrected
    done = run_trainer("evaluate", model, data, "--json")
    assert json.loads(done.out)["photos"] == 36 and "trained on every photo" in done.err


@pytest.mark.parametrize("flags", ["--splits random", "--no-cross-validate", "--patience 3"])
def test_a_split_that_was_asked_for_is_kept(fit, tiny, flags):
    fit("--init", tiny, "--steps", 1, *flags.split())
    assert "24 train, 3 dev, 3 test" in fit.last.err


def test_a_model_that_beats_a_constant_is_not_yet_fit_to_use(fit, tiny, tmp_path):
    shades = iter(["Pale", "Dark", "Matt", "Shiny", "Old"] * 6)
    data = write_data_set(tmp_path / "data", 30, lambda c, _: f"{next(shades)} {c} brick.")
    fit("--init", tiny, "--learning-rate", 0.01, "--steps", 30, data=data)
    assert "is not fit to use unchecked" in fit.last.err


def test_a_run_that_b6ae1fb_finished_is_not_trained_again(fit, tmp_path):
    flags = ["--init", shutil.copytree(FORMAT_1 / "tiny", tmp_path / "tiny"), "--steps", 2]
    file = fit(*flags, "--no-cross-validate").with_name("model.run") / "outcome.json"
    as_released = {"identity": "4764d167c2530fd3"}  # what that release gave this command
    file.write_text(json.dumps(json.loads(file.read_text()) | as_released))
    fit(*flags, "--overwrite")
    assert "is already trained" in fit.last.err


def test_a_model_from_scratch_doubts_a_picture_unlike_its_own(tiny):
    own, strange = Captioner.load(tiny).caption_many([scene(seed=99), stripes("down", 0)])
    assert (own.caption, own.low_confidence, strange.low_confidence) == (sentence(), False, True)


def test_a_model_from_scratch_has_the_kinds_of_its_encoder(fit, tagged, monkeypatch):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", tagged.parent)
    model, bare = fit("--steps", 1), fit("--steps", 1, "--no-kinds", out="bare")
    kinds = [Captioner.load(each).caption(scene("green")).kind for each in (model, bare)]
    assert kinds == ["drawing", None]
    assert "non-commercial" in read_bundle(model).card
    assert "non-commercial" not in read_bundle(bare).card


def test_a_card_names_the_terms_of_the_encoder(tiny):
    assert "| Encoder's terms | Its weights came from a local file" in read_bundle(tiny).card
