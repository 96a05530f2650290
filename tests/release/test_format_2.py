"""What release b6ae1fb wrote, in `format-2/`: an adapted bundle, a synced CSV and sidecars."""

import os
import shutil
from pathlib import Path

import pytest

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.conftest import ROOT

TAKEN = 1_700_000_000  # the photos' time of modification then, which git does not keep


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/release/format-2", tmp_path / "stored"))
    for photo in [*Path("photos").rglob("*.jpg"), Path("photos/stripes.png")]:
        os.utime(photo, (TAKEN, TAKEN))


def test_an_adapted_bundle_gives_its_own_captions_and_its_bases(stored):
    bundle = read_bundle(Path("adapted"))
    assert bundle.base and bundle.former_digest == "472f8612d9f0"
    photos = ["photos/stripes.png", "photos/0.jpg", "photos/2.jpg"]
    own, base, drawing = Captioner.load("adapted").caption_many(photos, tags=1)
    assert own.caption == "Stripes, 8 px wide, that run down."
    assert (base.caption, base.tags[0].name) == ("A red block on the left.", "cherry tomato")
    assert (drawing.caption, drawing.kind) == ("A drawing of an avocado.", "drawing")
