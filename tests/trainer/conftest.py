import pytest

from tests.conftest import run_trainer


@pytest.fixture
def fit(data_set, tiny_recipe, tmp_path):
    """Trains on the scenes, or on `data`, and returns the bundle's folder."""

    def run(*flags, data=data_set, out="model", command="fit"):
        config = [] if "--init" in flags else ["--config", tiny_recipe]
        run.last = run_trainer(command, data, "--out", tmp_path / out, *config, *flags)
        assert run.last.status == 0, run.last.err
        return tmp_path / out

    return run
