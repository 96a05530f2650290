import numpy as np

from tests.scenes import scene
from training.features.augmentation import View, augment


def test_about_half_of_the_photos_become_lossy_copies_and_each_always_the_same_one():
    photos = [np.array(scene(seed=seed, size=(64, 64))) for seed in range(100)]
    view = View(flip=True, crop=True, degrade=True)
    errors = [np.abs(augment(each, view).astype(int) - each).mean() for each in photos]
    assert 35 < np.count_nonzero(errors) < 65 and max(errors) < 10
    assert all(np.array_equal(augment(each, view), augment(each, view)) for each in photos[:8])
