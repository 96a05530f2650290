"""What release b6ae1fb wrote, in `format-2/`: an adapted bundle, a synced CSV and sidecars."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.app.folders.conftest import caption_and_watch
from tests.app.folders.programs import edit, in_immich, needs_exiftool, read
from tests.app.folders.test_sync import captions_in
from tests.conftest import ROOT
from tests.scenes import scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest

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


def rows(*flags, folder="photos"):
    here = Path(folder).parent
    arguments = ["--model", here / "adapted", "--tags", 3, "-o", here / "captions.csv", *flags]
    return caption_and_watch(folder, *arguments)


def sidecars(*flags):
    return caption_and_watch("photos", "--model", "adapted", "--format", "xmp", "--sync", *flags)


def correct_first_row():
    file = Path("captions.csv")
    file.write_bytes(file.read_bytes().replace(sentence().encode(), b"Mine."))


@pytest.mark.parametrize(
    "run",
    [rows, lambda: rows("--sync"), pytest.param(sidecars, marks=needs_exiftool)],
    ids=["resumed rows", "synced rows", "sidecars"],
)
def test_an_output_is_still_the_same_models_also_once_its_card_is_edited(stored, run):
    before = Path("captions.csv").read_bytes()
    done = run()
    # The sidecar of 1.jpg, which a person described, has no caption to go on from.
    assert (done.status, done.read) == (0, ["1.jpg"] if run is sidecars else [])
    Path("adapted/README.md").write_text("Edited.")
    done = run()
    assert (done.status, done.read) == (0, []) and Path("captions.csv").read_bytes() == before


def test_a_synced_csv_follows_its_folder_from_elsewhere(stored):
    correct_first_row()
    right = captions_in("captions.csv") | {"1.jpg": sentence("blue"), "new.png": sentence()}
    scene("blue").save("photos/1.jpg", quality=95)
    os.utime("photos/1.jpg", (TAKEN - 9, TAKEN - 9))  # so that only the hidden state can tell
    os.utime("photos/0.jpg")
    scene().save("photos/new.png")
    Path("photos/2.jpg").unlink()
    del right["2.jpg"]
    folder = Path("photos").absolute()
    with contextlib.chdir("photos/deeper"):
        assert rows("--sync", folder=folder).status == 0
    assert captions_in("captions.csv") == right and right["0.jpg"] == "Mine."


def test_a_copy_of_a_library_is_not_taken_for_the_one_that_its_state_names(stored, tmp_path):
    original = shutil.copytree(".", tmp_path / "original")
    with contextlib.closing(sqlite3.connect(".captions.csv.sync")) as state, state:
        for table, column in (("facts", "signature"), ("written", "place")):
            moved = f"CAST(replace({column}, '/tmp/library', ?) AS BLOB)"
            state.execute(f"UPDATE {table} SET {column} = {moved}", [str(original)])
    assert rows("--sync").read == []


def test_a_ban_reaches_a_synced_csvs_rows_but_for_a_corrected_one(stored):
    correct_first_row()
    rows("--sync")
    rows("--sync", "--banned-words", "block")
    captions = captions_in("captions.csv")
    assert captions["0.jpg"] == "Mine." and "block" not in str(captions)


def test_a_new_version_of_the_model_keeps_every_row_of_a_synced_csv(stored):
    correct_first_row()
    right = captions_in("captions.csv") | {"new.png": sentence()}
    edit_manifest(Path("adapted"), version="2")
    scene().save("photos/new.png")
    assert rows("--sync").read == ["new.png"] and captions_in("captions.csv") == right


@needs_exiftool
@pytest.mark.parametrize("version", [None, "2"])
def test_sidecars_keep_peoples_edits_and_give_up_their_own_words(stored, version):
    edit("photos/0.jpg.xmp", "-TagsList=Mine", "-XMP:Description=")
    if version:
        edit_manifest(Path("adapted"), version=version)
    sidecars()
    sidecars("--banned-words", "avocado")
    assert in_immich(*(Path(f"photos/{n}.jpg") for n in range(3))) == [
        ("", ["Mine"]),
        ("Ours.", ["Family", "cherry tomato"]),
        (read("photos/2.jpg.xmp")["Description"], ["drawing"]),
    ]
    assert "avocado" not in str(read("photos/2.jpg.xmp"))
    assert read("photos/0.jpg.xmp")["Subject"] == ["Mine"]


@needs_exiftool
def test_a_lost_photos_sidecar_goes_only_if_it_is_all_swincaps(stored):
    for number in (0, 1):
        Path(f"photos/{number}.jpg").unlink()
    sidecars()
    assert [Path(f"photos/{number}.jpg.xmp").exists() for number in (0, 1)] == [False, True]


@needs_exiftool
def test_a_sidecar_stops_hiding_what_that_release_did_not_see(stored):
    photo, sidecar = Path("photos/0.jpg"), Path("photos/0.jpg.xmp")
    size = photo.stat().st_size
    edit(photo, "-EXIF:ImageDescription=Mine", "-IPTC:Keywords=München")
    os.utime(photo, (TAKEN, TAKEN))
    text = sidecar.read_text().replace(f"jpg:{size}:", f"jpg:{photo.stat().st_size}:")
    sidecar.write_text(
        text.replace("<rdf:li>cherry", "<rdf:li>M\ufffdnchen</rdf:li><rdf:li>cherry")
    )
    assert "0.jpg" not in sidecars().read
    assert in_immich(photo) == [("Mine", ["cherry tomato", "München"])]
    assert "Description" not in read(sidecar)


@needs_exiftool
def test_a_german_run_keeps_the_words_that_the_built_in_english_model_wrote(stored):
    sidecar = Path("photos/0.jpg.xmp")
    by_en = "fd27b6cd"  # what that release noted for `en` with no options
    sidecar.write_text(
        sidecar.read_text().replace("00d9c323", by_en).replace("cherry tomato", "cat")
    )
    edit_manifest(Path("adapted"), language="de")
    sidecars()
    fields = read(sidecar)
    assert fields["Subject"] == ["cat", "cherry tomato"] and "Description-en" in fields
