"""What earlier releases offered and wrote. They made `surface.txt` and `format-1/` themselves."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from tests.conftest import FORMAT_1, ROOT, run_swincap, run_trainer
from tests.release.surface import surface
from tests.scenes import write_data_set
from tests.training.conftest import RIGHT, captions_of
from training.runs.outcome import read_outcome


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "stored"))
    write_data_set(Path("scenes"), 30)


def test_every_released_name_is_still_there(tiny):
    released = (ROOT / "tests/release/surface.txt").read_text().splitlines()
    assert set(released) - set(surface(tiny)) == set()


def test_a_bundle_gives_its_captions_and_is_written_back_unchanged(stored):
    assert captions_of("tiny") == RIGHT
    assert write_bundle(Path("again"), read_bundle(Path("tiny"))).former_digest == "b3f047c368d1"


def test_a_finished_runs_outcome_is_read(stored):
    identity = json.loads(Path("tiny.run/outcome.json").read_text())["identity"]
    assert read_outcome(Path("tiny"), identity).kept_epoch == 100


def test_a_killed_run_resumes(stored):
    done = run_trainer(
        *"fit scenes/captions.csv --init tiny --out killed --epochs 12 --score-every 4".split()
    )
    assert "Resuming at step 10 of 24" in done.err
    assert captions_of("killed") == RIGHT


@pytest.mark.parametrize("name", ["captions.csv", "captions.jsonl", "captions.json"])
def test_a_half_done_output_is_finished(stored, name):
    photos = [f"scenes/{n}.png" for n in range(6)]
    done = run_swincap("caption", *photos, "--model", "tiny", "--no-attention", "-o", name)
    assert "Skipping 3 of 6" in done.err
    text = Path(name).read_text("utf-8-sig")
    if name.endswith("csv"):
        rows = list(csv.DictReader(io.StringIO(text), strict=True))
        assert all(None not in row and None not in row.values() for row in rows)
    else:
        rows = json.loads(text) if name.endswith("json") else map(json.loads, text.splitlines())
    assert [(row["file"], row["caption"]) for row in rows] == list(zip(photos, RIGHT, strict=True))
