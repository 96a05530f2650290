import pytest

from swincap.captioner import Captioner
from tests.conftest import run_trainer
from tests.scenes import KINDS, scene, sentence


@pytest.fixture
def fit(data_set, tiny_recipe, tmp_path):
    """Trains on the scenes, or on `data`, and returns the bundle's folder."""

    def run(*flags, data=data_set, out="model", command="fit"):
        config = [] if "--init" in flags else ["--config", tiny_recipe]
        run.last = run_trainer(command, data, "--out", tmp_path / out, *config, *flags)
        assert run.last.status == 0, run.last.err
        return tmp_path / out

    return run


LEARN = ["--epochs", 70, "--score-every", 70]
RIGHT = [sentence(*kind) for kind in KINDS]


def captions_of(bundle):
    photos = [scene(*kind, seed=99) for kind in KINDS]
    return [each.caption for each in Captioner.load(bundle).caption_many(photos)]
