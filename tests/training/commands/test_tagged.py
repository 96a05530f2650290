import swincap.bundles.store
from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.conftest import run_trainer
from tests.scenes import scene, sentence, write_data_set
from tests.training.conftest import LEARN, RIGHT, captions_of


def test_an_adapted_model_keeps_tags_and_kinds_and_writes_its_own_captions(fit, tagged):
    result = Captioner.load(fit("--init", tagged, "--steps", 2)).caption(scene("green"), tags=1)
    assert (result.kind, result.tags[0].name) == ("drawing", "avocado")
    assert result.caption == sentence("green")


def test_tag_hints_train_adapt_and_join(fit, tagged, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", tagged.parent)
    hinted = fit("--tag-hints", *LEARN)
    assert "avocado" in read_bundle(hinted).vocabulary.words
    adapted = fit("--init", hinted, "--recipe", "self-critical", "--steps", 2, out="adapted")
    assert run_trainer("ensemble", tiny, adapted, "--out", tmp_path / "joined").status == 0
    assert captions_of(hinted) == captions_of(tmp_path / "joined") == RIGHT


def test_tag_hints_need_an_encoder_that_has_a_tagger(data_set, tiny_recipe, tmp_path):
    done = run_trainer(
        "fit", data_set, "--config", tiny_recipe, "--tag-hints", "--out", tmp_path / "m"
    )
    assert done.status and "--tag-hints needs the encoder of a built-in model" in done.err


def test_folded_articles_are_written_by_rule(fit, tmp_path):
    data = write_data_set(
        tmp_path / "data", 12, lambda colour, _: "an apple" if colour == "red" else "a pear"
    )
    bundle = fit("--fold-articles", *LEARN, data=data)
    assert "an" not in read_bundle(bundle).vocabulary.words
    assert set(captions_of(bundle)) == {"an apple", "a pear"}


def test_a_fine_tuned_model_gives_no_tags_from_the_frozen_encoders_tagger(fit, tagged, monkeypatch):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", tagged.parent)
    frozen = fit("--tag-hints", "--steps", 1)
    tuned = fit("--init", frozen, "--fine-tune", "--steps", 1, out="tuned")
    again = fit("--init", tuned, "--steps", 1, out="again")
    results = [Captioner.load(each).caption(scene(), tags=3) for each in (frozen, tuned, again)]
    assert [(bool(r.tags), r.kind) for r in results] == [(True, "photo")] + [(False, None)] * 2
