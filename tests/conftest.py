import contextlib
import io
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import hypothesis
import pytest
import safetensors.torch
import tomli_w
import torch

import app.cli
import swincap.store
import training.cli
from swincap.backbone import Backbone
from swincap.manifest import Preprocessing
from tests.scenes import write_data_set

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def shared(path):
    place = ROOT.parent / "shared" / path
    if not place.exists():
        pytest.skip(f"needs the data in ../shared/{path}")
    return place


def eventually(check, seconds=60):
    """Wait for a state. The limit only keeps a failure from hanging."""
    end = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < end, "the awaited state never came"
        time.sleep(0.02)
    return result


def _run(main, arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["command", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return SimpleNamespace(status=int(stop.value.code or 0), out=out.getvalue(), err=err.getvalue())


def run_swincap(*arguments):
    return _run(app.cli.main, arguments)


def run_trainer(*arguments):
    return _run(training.cli.main, arguments)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests share one export of each encoder, and see the built-in models only on request."""
    folder = tmp_path_factory.mktemp("cache")
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SWINCAP_CACHE_DIR", str(folder))
        patch.setenv("SWINCAP_DEVICE", "cpu")
        patch.setattr(swincap.store, "BUILT_IN", tmp_path_factory.mktemp("built-in"))
        yield folder


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    """A TOML file for a real but tiny ViT with seeded weights, and a decoder to match."""
    folder = tmp_path_factory.mktemp("recipe")
    torch.manual_seed(0)
    weights = Backbone("test_vit", Preprocessing(size=64)).model.state_dict()
    weights["pos_embed"] *= 50  # so that its features say where a cell is
    safetensors.torch.save_file(weights, folder / "vit.safetensors")
    settings = {
        "encoder": "test_vit",
        "encoder_weights": str(folder / "vit.safetensors"),
        "image_size": 64,
        "hidden_size": 48,
        "embedding_size": 24,
        "memory_size": 32,
        "dropout": 0.05,
        "learning_rate": 0.01,
        "max_length": 12,
    }
    (folder / "tiny.toml").write_text(tomli_w.dumps(settings))
    return folder / "tiny.toml"


@pytest.fixture(scope="session")
def data_set(tmp_path_factory):
    return write_data_set(tmp_path_factory.mktemp("scenes"), 30)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tiny_recipe, data_set):
    """A bundle that has learned the scenes."""
    out = tmp_path_factory.mktemp("store") / "tiny"
    flags = ["--config", tiny_recipe, "--epochs", 100, "--score-every", 25, "--language", "en"]
    done = run_trainer("fit", data_set, "--out", out, *flags)
    assert done.status == 0, done.err
    return out
