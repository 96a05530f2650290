import os
import shutil

import numpy as np
import pytest
import torch

from swincap.captioner import load_model
from swincap.images import read_photo
from tests.conftest import run_trainer
from tests.scenes import scene
from training.features.augmentation import View, augment
from training.features.cache import FeatureCache, read_features, trim_cache


@pytest.fixture
def photos(tmp_path):
    for name, seed in (("one", 1), ("other", 2), ("again", 1)):
        scene(seed=seed).save(tmp_path / f"{name}.png")
    return [tmp_path / f"{name}.png" for name in ("one", "other", "again")]


@pytest.fixture
def features(tiny, tmp_path):
    return FeatureCache(load_model(tiny).encoder, 64, tmp_path)


def test_features_are_reused_only_for_the_same_pixels_and_encoder(features, photos, tiny, tmp_path):
    first, second, again = features.add(photos)
    assert first == again != second
    eager = load_model(tiny, reference=True).encoder
    assert FeatureCache(eager, 64, tmp_path).add(photos[:1]) != [first]
    whole = read_features([first])
    first.write_bytes(first.read_bytes()[:200])
    assert torch.equal(features.read(photos[:1]), whole)
    shutil.copy(photos[1], photos[0])
    assert features.add(photos[:1]) == [second]


@pytest.mark.parametrize("view", [View(), View(3, flip=True, crop=True)])
def test_a_photo_whose_features_are_held_is_not_decoded(features, photos, view, monkeypatch):
    paths = features.add(photos, view)
    monkeypatch.setattr("training.features.cache.read_photo", None)
    assert features.add(photos, view) == paths


def test_the_limit_drops_what_was_unused_for_longest_and_clear_drops_all(
    features, photos, tmp_path
):
    first, second = features.add(photos[:2])
    for age, path in enumerate((first, second)):
        os.utime(path, (age, age))
    features.add(photos[:1])
    trim_cache(tmp_path, 1.5 * first.stat().st_size)
    assert (first.exists(), second.exists()) == (True, False)
    assert run_trainer("cache", "--clear", "--cache-dir", tmp_path).out.startswith("0.00 GiB")
    assert not first.exists()


def test_half_of_the_views_are_mirrored():
    pixels = read_photo(scene(), 64).pixels
    views = [augment(pixels, View(view, flip=True)) for view in range(1, 201)]
    mirrored = sum(np.array_equal(view, pixels[:, ::-1]) for view in views)
    assert 80 < mirrored < 120
    assert mirrored + sum(np.array_equal(view, pixels) for view in views) == 200
