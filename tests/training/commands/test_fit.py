import contextlib
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from swincap.captioner import load_model
from swincap.encoders.encoder import OnnxEncoder
from tests.app.servers import in_thread
from tests.conftest import BIN, eventually, run_trainer
from tests.scenes import KINDS, scene, write_data_set
from tests.training.conftest import LEARN, RIGHT, captions_of
from training.fitting.checkpoints import load_checkpoint


def weights_of(bundle, part="decoder"):
    return safetensors.torch.load_file(bundle / f"{part}.safetensors")


@pytest.mark.parametrize(
    "flags",
    [
        "--layers 2 --order attend-first --no-gate --noise-weight 0.1 --schedule warm-restarts",
        "--attention additive --doubly-stochastic 1 --no-tie-embeddings --optimizer adam --crop",
        "--decoder transformer --layers 2",
    ],
)
def test_each_kind_of_decoder_learns_the_scenes(fit, flags):
    assert captions_of(fit(*LEARN, *flags.split())) == RIGHT


@pytest.mark.parametrize(("recipe", "layers"), [("swin-noise", 2), ("soft-attention", 1)])
def test_a_papers_recipe_trains_and_is_served(fit, recipe, layers):
    bundle = fit("--recipe", recipe, "--steps", 3)
    assert read_bundle(bundle).manifest.decoder.layers == layers
    with in_thread(model=str(bundle)) as server:
        assert server.caption().json()["tokens"][0]["attention"]


def test_a_fine_tuned_encoder_is_in_its_bundle_and_on_the_fast_path(fit, tiny):
    bundle = fit("--fine-tune", *LEARN)
    tuned, first = weights_of(bundle, "encoder"), weights_of(tiny, "encoder")
    assert not torch.equal(tuned["patch_embed.proj.weight"], first["patch_embed.proj.weight"])
    assert isinstance(load_model(bundle).encoder, OnnxEncoder)
    assert captions_of(bundle) == RIGHT


def test_adapting_grows_the_vocabulary_and_keeps_the_old_ids(fit, tiny, tmp_path):
    data = write_data_set(tmp_path / "new", 30, lambda colour, _: f"A {colour} brick.")
    bundle = fit("--init", tiny, "--learning-rate", 0.01, *LEARN, data=data)
    assert read_bundle(bundle).vocabulary.words == [*read_bundle(tiny).vocabulary.words, "brick"]
    assert captions_of(bundle) == [f"A {colour} brick." for colour, _ in KINDS]


def test_vietnamese_is_recognised_and_written_without_underscores(fit, tmp_path):
    names = {"red": "đỏ", "green": "xanh_lá", "blue": "xanh_dương"}
    data = write_data_set(tmp_path / "vi", 30, lambda c, _: f"Một khối hình màu {names[c]}")
    result = Captioner.load(fit(*LEARN, data=data)).caption(scene("green"))
    assert (result.caption, result.model.language) == ("Một khối hình màu xanh lá", "vi")


@pytest.mark.parametrize("head", ["", "3 5\n"], ids=["GloVe", "word2vec"])
def test_frozen_word_vectors_of_any_width_stay_as_given(fit, tmp_path, head):
    lines = "red 1 0 0 0 2\nred herring 9 9 9 9 9\nBlue 0 3 0 4 0\n"
    (tmp_path / "vectors.txt").write_text(head + lines)
    flags = ["--word-vectors", tmp_path / "vectors.txt", "--freeze-embeddings", "--steps", 5]
    bundle = read_bundle(fit(*flags))
    rows = bundle.decoders[0].embedding.weight[bundle.vocabulary.encode(["red", "blue"])].detach()
    assert np.allclose(rows / rows[0, 0], [[1, 0, 0, 0, 2], [0, 3, 0, 4, 0]], atol=0.01)


def test_a_killed_run_resumes_and_equals_an_unbroken_one(fit, data_set, tiny_recipe, tmp_path):
    flags, out = ["--epochs", "30", "--score-every", "10"], tmp_path / "killed"
    command = [BIN / "swincap-train", "fit", data_set, "--config", tiny_recipe, "--out", out]
    with subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL) as process:
        (file,) = eventually(lambda: list(tmp_path.glob("killed.run/checkpoint-*")), 300)
        process.kill()
    assert 0 < load_checkpoint(file).progress.step < 60 and not out.exists()
    resumed = weights_of(fit(*flags, out="killed"))
    assert "Resuming at step" in fit.last.err
    torch.testing.assert_close(resumed, weights_of(fit(*flags)), atol=2e-3, rtol=0)


def test_two_processes_train_one_model(data_set, tiny_recipe, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    launch += ["--standalone", "--local-addr", "127.0.0.1", "--no-python"]
    flags = ["fit", data_set, "--config", tiny_recipe, "--out", tmp_path / "model", *LEARN]
    command = list(map(str, [*launch, BIN / "swincap-train", *flags]))
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Wrote") == 1
    assert captions_of(tmp_path / "model") == RIGHT


def test_training_stops_once_the_dev_score_stops_rising(fit):
    fit("--epochs", 50, "--patience", 2, "--score-every", 1, "--learning-rate", 1e-9)
    assert "Epoch 3/50" in fit.last.err and "Epoch 4/50" not in fit.last.err


def test_a_report_has_curves_samples_and_settings_and_captions_stay_text(fit, tmp_path):
    data = write_data_set(tmp_path / "data", 10, lambda *_: "<script>a block</script>")
    report = fit("--steps", 2, "--seed", 7, data=data).with_name("model.run")
    page = (report / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert (report / "curves.png").exists() and (report / "sample-1.png").exists()
    assert tomllib.loads((report / "settings.toml").read_text())["seed"] == 7
    again = fit("--config", report / "settings.toml", data=data, out="again")
    torch.testing.assert_close(weights_of(again), weights_of(tmp_path / "model"))


def test_a_mistake_gets_one_line_and_harms_no_bundle(data_set, tiny, tmp_path):
    good, out = shutil.copytree(tiny, tmp_path / "good"), ["--out", tmp_path / "new"]
    (tmp_path / "typo.toml").write_text("epoch = 3")
    mistakes = {
        "holds a model already": [data_set, "--out", good],
        "no caption file": [tmp_path / "absent.csv", *out],
        "--images": [data_set, "--images", good, *out],
        "swin-noise": [data_set, "--recipe", "nonsense", *out],
        "epoch": [data_set, "--config", tmp_path / "typo.toml", *out],
        "No encoder": [data_set, "--encoder", "nonsense", *out],
        "keeps the model's own layers": [data_set, "--init", good, "--layers", 3, *out],
        "Give --init": [data_set, "--recipe", "self-critical", *out],
    }
    for cause, arguments in mistakes.items():
        done = run_trainer("fit", *arguments)
        assert done.status and cause in done.err.splitlines()[-1], done.err
    assert read_bundle(good).digest == read_bundle(tiny).digest
    assert not (tmp_path / "new").exists()


def test_another_style_teaches_words_and_not_its_way_of_writing(fit, data_set, tmp_path):
    other = write_data_set(tmp_path / "other", 30, lambda colour, _: f"There is a {colour} block.")
    other = other.rename(other.with_name("wordy.csv"))
    other.write_text(other.read_text() + other.read_text().partition("\n")[2])
    flags = ["--other-style", "wordy.csv", "--train-only", "wordy.csv"]
    assert captions_of(fit(other, *flags, *LEARN)) == RIGHT


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gets_one_line(data_set, tiny_recipe, tmp_path, monkeypatch):
    full = contextlib.nullcontext(tmp_path / "full")
    full.enter_result.symlink_to("/dev/full")
    monkeypatch.setattr("training.fitting.checkpoints.partial_of", lambda _: full)
    done = run_trainer("fit", data_set, "--config", tiny_recipe, "--out", tmp_path / "model")
    assert done.status == 1 and "The disk is full" in done.err.splitlines()[-1]
