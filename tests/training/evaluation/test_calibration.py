import numpy as np

from swincap.captioner import Captioner
from tests.scenes import scene, sentence, write_data_set
from training.data.non_photos import non_photo


def test_a_fitted_confidence_doubts_what_is_no_photo(fit, tmp_path):
    data = write_data_set(tmp_path / "many", 200)
    header, *rows = data.read_text().splitlines()
    splits = [f"{row},{'dev' if n < 100 else 'train'}" for n, row in enumerate(rows)]
    data.write_text("\n".join([f"{header},split", *splits]))
    captioner = Captioner.load(fit("--steps", 200, data=data))
    usual = captioner.caption_many([scene(seed=seed) for seed in range(2000, 2020)])
    assert {each.caption for each in usual} == {sentence()}
    strange = captioner.caption_many(map(non_photo, range(1000, 1030)))
    assert all(each.low_confidence for each in strange)
    assert np.mean([each.low_confidence for each in usual]) < 0.5
