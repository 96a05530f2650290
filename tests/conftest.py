import contextlib
import io
import shutil
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import hypothesis
import pytest
import tomli_w
import torch
from filelock import FileLock

import app.cli
import swincap.bundles.store
import swincap.encoders.factory
import training.cli
from swincap.encoders.export import export
from tests.scenes import write_data_set
from tests.tagging import write_tagged

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests/release/format-1"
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
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["command", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    written = out.buffer.getvalue().decode()
    return SimpleNamespace(status=int(stop.value.code or 0), out=written, err=err.getvalue())


def run_swincap(*arguments):
    return _run(app.cli.main, arguments)


def run_trainer(*arguments):
    return _run(training.cli.main, arguments)


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """One folder for all of a run's processes."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def cache(common, tmp_path_factory):
    """Tests share one export of each encoder, and see the built-in models only on request."""
    folder = common / "cache"

    def export_once(spec, target):
        """In this process, which saves importing PyTorch. Commands run apart use their own."""
        kept = common / f"{spec.fingerprint}.onnx"
        with FileLock(kept.with_suffix(".lock")):
            if not kept.exists():
                with warnings.catch_warnings(action="ignore"):
                    export(spec, kept)
        shutil.copyfile(kept, target)

    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SWINCAP_CACHE_DIR", str(folder))
        patch.setenv("SWINCAP_DEVICE", "cpu")
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setattr(swincap.bundles.store, "BUILT_IN", tmp_path_factory.mktemp("built-in"))
        patch.setattr(swincap.encoders.factory, "_export", export_once)
        yield folder


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    """A TOML file for a real but tiny ViT with seeded weights, and a decoder to match."""
    settings = {
        "encoder": "test_vit",
        "encoder_weights": str(FORMAT_1 / "tiny/encoder.safetensors"),
        "image_size": 64,
        "hidden_size": 48,
        "embedding_size": 24,
        "memory_size": 32,
        "dropout": 0.05,
        "learning_rate": 0.01,
        "max_length": 12,
        "score_every": 100,
    }
    (file := tmp_path_factory.mktemp("recipe") / "tiny.toml").write_text(tomli_w.dumps(settings))
    return file


@pytest.fixture(scope="session")
def data_set(tmp_path_factory):
    return write_data_set(tmp_path_factory.mktemp("scenes"), 30)


@pytest.fixture(scope="session")
def tiny(common, cache, tiny_recipe, data_set):
    """A bundle that has learned the scenes."""
    out = common / "store" / "tiny"
    with FileLock(common / "tiny.lock"):
        if not out.exists():
            flags = ["--config", tiny_recipe, "--epochs", 100, "--language", "en"]
            done = run_trainer("fit", data_set, "--out", out, *flags)
            assert done.status == 0, done.err
    return out


@pytest.fixture(scope="session")
def tagged(tiny, tmp_path_factory):
    return write_tagged(tiny, tmp_path_factory.mktemp("tagged") / "tagged")


@pytest.fixture(scope="session")
def tiny_vlm(common, tagged):
    from tests.tiny_vlm import write_tiny_vlm  # importing `transformers` takes seconds

    out = common / "vlm-store" / "tiny-vlm"
    with FileLock(common / "tiny-vlm.lock"):
        if not out.exists():
            write_tiny_vlm(out, tagged)
    return out


@pytest.fixture(scope="module")
def no_gradients():
    with torch.no_grad():
        yield
