import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from swincap import Captioner
from swincap.bundle import read_bundle
from swincap.captioner import load_model
from swincap.hints import Hints
from swincap.images import read_photo
from swincap.manifest import DecoderSpec
from swincap.text import PAD, SPECIALS, START, Vocabulary
from tests.scenes import scene, sentence, write_data_set
from training.augment import augment
from training.cider import CiderReward
from training.class_hints import name_classes
from training.feature_cache import FeatureCache, read_features
from training.network import coverage_penalty, with_noise
from training.non_photos import non_photo
from training.recipe import Recipe

SENTENCES = st.lists(st.integers(4, 9), min_size=1, max_size=9)
PHOTOS = st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3))


@given(st.lists(PHOTOS, min_size=2, max_size=5))
def test_the_reward_is_pycocoevalcaps_cider(photos):
    def texts(sentences):
        return [" ".join(map(str, words)) for words in sentences]

    _, expected = Cider().compute_score(
        {n: texts(truths) for n, (_, truths) in enumerate(photos)},
        {n: texts([written]) for n, (written, _) in enumerate(photos)},
    )
    reward = CiderReward([truths for _, truths in photos])
    assert [reward([written], truths)[0] for written, truths in photos] == pytest.approx(expected)


def test_self_critical_training_raises_cider(fit):
    first = fit("--steps", 25, "--score-every", 99, "--splits", "none", out="first")
    flags = ["--epochs", 60, "--score-every", 60, "--learning-rate", 0.005]
    later = fit("--init", first, "--recipe", "self-critical", *flags)
    idle = fit("--init", first, "--steps", 1, "--learning-rate", 1e-9, out="idle")
    before, after = (read_bundle(each).manifest.scores["dev"]["cider"] for each in (idle, later))
    assert after > before


def test_the_penalty_is_the_squared_error_of_each_cells_total():
    attention = torch.tensor([[[[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]]])
    assert coverage_penalty(attention, torch.tensor([[[True, True, False]]])) == 0.25


def test_noise_replaces_words_alone_at_its_rate():
    torch.manual_seed(0)
    words = torch.tensor([START, 4, 4, PAD]).repeat(5000, 1)
    noisy = with_noise(words, 0.2, 1000)
    assert torch.equal(noisy[:, [0, 3]], words[:, [0, 3]])
    assert noisy[:, 1:3].min() >= len(SPECIALS)
    assert (noisy != words)[:, 1:3].float().mean() == pytest.approx(0.2, abs=0.02)


def test_half_of_the_views_are_mirrored():
    pixels = read_photo(scene(), 64).pixels
    views = [augment(pixels, view, flip=True, crop=False) for view in range(1, 201)]
    mirrored = sum(np.array_equal(view, pixels[:, ::-1]) for view in views)
    assert 80 < mirrored < 120
    assert mirrored + sum(np.array_equal(view, pixels) for view in views) == 200


def test_a_hint_goes_to_the_words_that_name_the_class():
    vocabulary, hints = Vocabulary(["zebra", "zebras", "dog"]), Hints(DecoderSpec(), 8)
    name_classes(hints, vocabulary)
    hints.classifier.bias[340] = 50  # ImageNet's zebra
    strength, _ = hints(torch.zeros(1, 4, 8), torch.zeros(len(vocabulary), 256))
    assert vocabulary.decode((strength[0] > 1).nonzero()[:, 0]) == ["zebra", "zebras"]


def test_features_are_reused_only_for_the_same_pixels_and_encoder(tiny, tmp_path):
    cache = FeatureCache(load_model(tiny).encoder, tmp_path)
    one, other = (read_photo(scene(seed=seed), 64).pixels for seed in (1, 2))
    first, second, again = cache.add([one, other, one.copy()])
    assert first == again != second
    assert FeatureCache(load_model(tiny, reference=True).encoder, tmp_path).add([one]) != [first]
    whole = read_features([first])
    first.write_bytes(first.read_bytes()[:200])
    assert torch.equal(read_features(cache.add([one])), whole)


def test_a_fitted_confidence_doubts_what_is_no_photo(fit, tmp_path):
    data = write_data_set(tmp_path / "many", 1000)
    captioner = Captioner.load(fit("--epochs", 4, "--score-every", 4, data=data))
    usual = captioner.caption_many([scene(seed=seed) for seed in range(2000, 2020)])
    assert {each.caption for each in usual} == {sentence()}
    strange = captioner.caption_many(map(non_photo, range(1000, 1030)))
    assert all(each.low_confidence for each in strange)
    assert np.mean([each.low_confidence for each in usual]) < 0.5


def test_a_setting_may_be_typed_in_any_case():
    recipe = Recipe(language="VI", decoder="LSTM", schedule="Warm_Restarts")
    assert (recipe.language, recipe.decoder, recipe.schedule) == ("vi", "lstm", "warm-restarts")
