"""Rows from any current folder, under other options and models, and after people's edits."""

import contextlib
import csv
import io
import json
import os
import random
import shutil
import sqlite3
from pathlib import Path

import pytest

from swincap.model import caption_all
from tests.app.folders.conftest import caption_and_watch
from tests.app.folders.test_folders import rows_in
from tests.app.folders.test_sync import FILES, captions_in
from tests.scenes import KINDS, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest

MINE = "Bà's kitchen; 1987"
BAN = "--banned-words", "block"


def correct(name, kind=KINDS[0], text=MINE):
    """The first place that has it, which in JSON is the caption."""
    data = Path(name).read_bytes()
    assert sentence(*kind).encode() in data
    Path(name).write_bytes(data.replace(sentence(*kind).encode(), text.encode(), 1))


def forget(name):
    Path(f".{name}.sync").unlink()


@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize("flags", [["--sync"], []], ids=["sync", "resume"])
def test_a_run_from_any_folder_finds_the_same_rows(photos, tiny, sync, is_indexed, flags):
    sync("out.csv")
    correct(out := Path("out.csv").absolute())
    before, whole = out.read_bytes(), photos.absolute()
    (cron := Path("cron").absolute()).mkdir()
    (cron / "link").symlink_to(whole)
    for folder, path in [(whole / "deeper", "."), (whole, "."), (cron, whole), (cron, "link")]:
        if not is_indexed:
            forget("out.csv")
        with contextlib.chdir(folder):
            done = caption_and_watch(path, "--model", tiny, "-o", out, *flags)
        assert (done.status, done.read, out.read_bytes()) == (0, [], before)
    scene().save(photos / "deeper/new.png")
    with contextlib.chdir(cron):
        caption_and_watch("link", "--model", tiny, "-o", out, *flags)
    assert rows_in(out)[-1]["file"] == "photos/deeper/new.png"


def test_albums_with_the_same_names_keep_their_own_rows(photos, tiny):
    shutil.copytree(photos / "deeper", "other")
    scene("red").save("other/4.PNG")
    Path("other/5.PNG").unlink()
    out = Path("out.csv").absolute()
    for album in [photos / "deeper", "other"] * 2:
        with contextlib.chdir(album):
            done = caption_and_watch(".", "--model", tiny, "-o", out, "--sync")
    assert done.read == []
    assert [row["file"] for row in rows_in(out)] == ["4.PNG", "5.PNG", f"{out.parent}/other/4.PNG"]


def test_a_library_moved_with_its_file_goes_on(photos, sync):
    sync("out.csv")
    Path("moved").mkdir()
    for name in (photos, "out.csv", ".out.csv.sync"):
        shutil.move(name, "moved")
    with contextlib.chdir("moved"):
        assert sync("out.csv") == [] and len(captions_in("out.csv")) == 6


def test_paths_that_lead_nowhere_are_not_guessed_at(photos, tiny):
    out = Path("out.csv").absolute()
    with contextlib.chdir(photos / "deeper"):
        caption_and_watch(".", "--model", tiny, "-o", out)
    forget("out.csv")
    before = out.read_bytes()
    with contextlib.chdir(photos):
        done = caption_and_watch(".", "--model", tiny, "-o", out, "--sync")
    assert "Run from the folder" in done.err and out.read_bytes() == before


@pytest.mark.parametrize("name", FILES)
def test_a_last_row_with_no_newline_is_kept(photos, sync, name):
    sync(name)
    correct(name, KINDS[5])
    Path(name).write_bytes(Path(name).read_bytes().rstrip(b"]\r\n"))
    scene().save(photos / "new.png")
    assert sync(name) == ["new.png"]
    assert captions_in(name)["5.PNG"] == MINE and len(captions_in(name)) == 7


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize("flags", [["--sync"], []], ids=["sync", "resume"])
def test_other_options_reach_all_but_what_was_corrected(photos, tagged, name, is_indexed, flags):
    command = [photos, "--model", tagged, "-o", name, *flags]
    caption_and_watch(*command)
    correct(name)
    if not is_indexed:
        forget(name)
    assert caption_and_watch(*command, *BAN, "--tags", 1).status == 0
    rows = rows_in(Path(name))
    assert rows[0]["caption"] == MINE and "cherry tomato" in str(rows[0]["tags"])
    assert len(rows) == 6 and not any("block" in row["caption"] for row in rows)
    assert caption_and_watch(*command, *BAN, "--tags", 1).read == []
    caption_and_watch(*command)
    assert [row["caption"] for row in rows_in(Path(name))[:2]] == [MINE, sentence(*KINDS[1])]


def test_a_correction_made_during_a_run_is_kept(photos, sync, monkeypatch):
    sync("out.csv")
    monkeypatch.setattr(
        "app.folders.captioning.caption_all",
        lambda *given: correct("out.csv") or caption_all(*given),
    )
    sync("out.csv", *BAN)
    assert captions_in("out.csv")["0.PNG"] == MINE


@pytest.mark.parametrize("is_indexed", [True, False])
def test_a_new_version_of_the_model_goes_on_syncing(photos, sync, tiny, tmp_path, is_indexed):
    sync("out.csv", *BAN)
    first = captions_in("out.csv")
    Path("out.csv").write_bytes(
        Path("out.csv").read_bytes().replace(first["0.PNG"].encode(), b"Mine", 1)
    )
    if not is_indexed:
        forget("out.csv")
    edit_manifest(newer := shutil.copytree(tiny, tmp_path / "newer/tiny"), version="2")
    scene().save(photos / "new.png")
    sync("out.csv", model=newer)
    kept = sentence(*KINDS[1]) if is_indexed else first["1.PNG"]
    now = captions_in("out.csv")
    assert (now["0.PNG"], now["1.PNG"], now["new.png"]) == ("Mine", kept, sentence())
    assert sync("out.csv", model=newer) == []
    newer.rename(newer.with_name("other"))
    edit_manifest(newer.with_name("other"), version="3")
    sync("out.csv", model=newer.with_name("other"))
    assert "another model's captions" in sync.last.err and captions_in("out.csv") == now


def test_a_correction_follows_a_renamed_photo_and_outlives_a_deleted_one(photos, sync):
    sync("out.csv")
    correct("out.csv")
    correct("out.csv", KINDS[1], "Of a deleted photo")
    (photos / "0.PNG").rename(photos / "deeper/renamed.png")
    for number in (1, 2):
        (photos / f"{number}.PNG").unlink()
    sync("out.csv")
    assert captions_in("out.csv")["renamed.png"] == MINE and len(captions_in("out.csv")) == 4
    removed = shutil.copyfile("out.csv.removed", "removed.csv")
    assert captions_in(removed) == {"1.PNG": "Of a deleted photo"}


def test_rows_that_were_doubled_become_one(photos, sync):
    sync("out.csv")
    head, *rows = Path("out.csv").read_bytes().splitlines(keepends=True)
    doubles = [row.replace(b"photos", bytes(photos.absolute())) for row in rows]
    Path("out.csv").write_bytes(b"".join([head, *rows, *doubles]))
    assert sync("out.csv") == [] and Path("out.csv").read_bytes() == b"".join([head, *rows])


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("cp1252", ";"), ("utf-8-sig", ","), ("utf-16", "\t")]
)
def test_a_csv_that_excel_saved_again_goes_on(photos, sync, encoding, delimiter):
    sync("out.csv")
    correct("out.csv")
    rows = [{"Notes": "=1+1"} | row | {"digest": "4,73E+11"} for row in rows_in(Path("out.csv"))]
    writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows([*reversed(rows), {}])
    Path("out.csv").write_bytes(saved := text.getvalue().encode(encoding))
    assert sync("out.csv") == [] and Path("out.csv").read_bytes() == saved
    sync("out.csv", *BAN)
    lines = Path("out.csv").read_text("utf-8-sig").splitlines()
    *rest, last = csv.DictReader(lines, delimiter=delimiter)
    assert last["caption"] == MINE and len(rest) == 5
    assert all(row["Notes"] == "=1+1" and "block" not in row["caption"] for row in [*rest, last])


def test_coco_results_that_an_editor_laid_out_anew_go_on(photos, sync):
    sync("out.json")
    correct("out.json")
    Path("out.json").write_text(json.dumps(rows_in(Path("out.json")), indent=2))
    scene().save(photos / "new.png")
    assert sync("out.json") == ["new.png"] and captions_in("out.json")["0.PNG"] == MINE


@pytest.mark.parametrize("typed", [b'A "red one', b'A cat", "asleep'])
def test_a_broken_line_is_named_and_the_file_left_alone(photos, sync, typed):
    sync("out.csv")
    correct("out.csv", KINDS[1], typed.decode())
    before = Path("out.csv").read_bytes()
    sync("out.csv", *BAN)
    assert "line 3" in sync.last.err and Path("out.csv").read_bytes() == before


def test_a_typo_in_the_last_row_is_not_taken_for_a_cut(photos, sync):
    sync("out.jsonl")
    correct(out := Path("out.jsonl"), KINDS[5], 'The "blue" one')
    out.write_bytes(before := out.read_bytes().rstrip())
    sync("out.jsonl")
    assert "line 6" in sync.last.err and out.read_bytes() == before


def test_a_later_releases_index_is_refused(photos, sync):
    sync("out.csv")
    with contextlib.closing(sqlite3.connect(".out.csv.sync")) as state:
        state.execute("PRAGMA user_version = 3")
    assert sync("out.csv") == [] and "Upgrade swincap" in sync.last.err


@pytest.mark.parametrize("name", FILES)
def test_no_correction_is_lost_among_changes_and_runs(photos, tiny, name):
    rng, out, top = random.Random(name), Path(name).absolute(), photos.absolute()
    kinds = dict(zip(sorted(top.rglob("*.PNG")), KINDS, strict=True))
    corrections, flags = {}, []
    for turn in range(25):
        folder, path = rng.choice([(out.parent, photos), (top, "."), (top / "deeper", top)])
        with contextlib.chdir(folder if turn else out.parent):
            command = [path if turn else photos, "--model", tiny, "-o", out, "--sync", *flags]
            assert caption_and_watch(*command).status == 0
        captions = captions_in(out)
        assert captions.keys() == {photo.name for photo in kinds}
        for photo, kind in kinds.items():
            if photo in corrections or not flags:
                assert captions[photo.name] == corrections.get(photo, sentence(*kind))
            else:
                assert "block" not in captions[photo.name]
        flags = rng.choice([flags, flags, [], BAN])
        for step, photo in enumerate(rng.sample(sorted(kinds), 3)):
            action, new = rng.choice("ccrpad"), photo.with_name(f"{turn}-{step}.PNG")
            if action == "c":
                corrections[photo], lines = f"Mine {turn}", out.read_bytes().splitlines(True)
                old, mine = (f'"{t}"'.encode() for t in (captions[photo.name], f"Mine {turn}"))
                mark = f'/{photo.name}"'.encode()
                out.write_bytes(b"".join(x.replace(old, mine, mark in x) for x in lines))
            elif action == "r":
                kinds[photo.rename(new)] = kinds.pop(photo)
                if photo in corrections:
                    corrections[new] = corrections.pop(photo)
            elif action in "pa":
                kinds[changed := photo if action == "p" else new] = rng.choice(KINDS)
                scene(*kinds[changed]).save(changed)
                os.utime(changed, (stamp := 1e9 + 3 * turn + step, stamp))
            elif len([*photo.parent.glob("*.PNG")]) > 2:
                photo.unlink()
                del kinds[photo]
