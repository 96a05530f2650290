import csv
import importlib.metadata
import json
import os
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from swincap.bundles.reading import read_bundle
from swincap.system.atomic import only_writer_of
from tests.app.servers import PHOTO
from tests.conftest import BIN, eventually, run_swincap, run_trainer
from tests.scenes import KINDS, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest


def rows_in(file):
    text = file.read_text("utf-8-sig")
    if file.suffix == ".csv":
        return list(csv.DictReader(text.splitlines(keepends=True)))
    return json.loads(text) if file.suffix == ".json" else list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.json"])
def test_a_file_cut_at_any_place_resumes_to_the_same_file(photos, tiny, name):
    command, out = ["caption", photos, "--model", tiny, "--no-attention", "-o", name], Path(name)
    assert run_swincap(*command).status == 0
    whole, expected = out.read_bytes(), [sentence(*kind) for kind in KINDS]
    assert whole.count(read_bundle(tiny).digest.encode()) == len(KINDS)
    for cut in (1, len(whole) // 3, whole.rindex(b"\n", 0, -1) + 1, len(whole) - 1, len(whole)):
        out.write_bytes(whole[:cut])
        assert run_swincap(*command).status == 0
        assert [row["caption"] for row in rows_in(out)] == expected


def test_a_run_killed_halfway_yields_each_photo_exactly_once(tiny, tmp_path):
    names = [tmp_path / f"{number}.png" for number in range(1500)]
    for name in names:
        name.write_bytes(PHOTO)
    out = tmp_path / "out.jsonl"
    arguments = ["caption", tmp_path, "--model", tiny, "-o", out]
    with subprocess.Popen([BIN / "swincap", *arguments]) as process:
        eventually(lambda: out.exists() and out.stat().st_size > 200_000, 300)
        process.kill()
    assert out.read_text().count("\n") < len(names)
    assert run_swincap(*arguments).status == 0
    assert sorted(row["file"] for row in rows_in(out)) == sorted(map(str, names))


def test_an_unreadable_file_is_reported_and_the_rest_go_on(photos, tiny):
    (photos / "0.PNG").write_bytes(PHOTO[:100])
    done = run_swincap("caption", photos, "absent.jpg", "--model", tiny, "-o", "out.csv")
    assert done.status == 1 and "0.PNG: " in done.err and "absent.jpg: " in done.err
    assert len(rows_in(Path("out.csv"))) == 5


def test_a_list_of_paths_as_windows_saves_it(photos, tiny):
    Path("list.txt").write_bytes('"photos/0.PNG"\r\n\r\nphotos/1.PNG \r\n'.encode("utf-16"))
    command = [BIN / "swincap", "caption", "--files-from", "list.txt", "--model", tiny]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [f"photos/{n}.PNG\t{sentence(*KINDS[n])}" for n in (0, 1)]


def test_no_cell_of_a_csv_is_a_formula(photos, tiny):
    scene().save("=cmd(),\n.png")
    for _ in range(2):
        run_swincap("caption", "=cmd(),\n.png", "--model", tiny, "-o", "out.csv")
    assert [row["file"] for row in rows_in(Path("out.csv"))] == ["./=cmd(),\n.png"]


def test_a_users_text_file_is_replaced_only_when_told(photos, tiny):
    (photos / "0.txt").write_text("Mine.")
    command = ["caption", photos, "--model", tiny, "--format", "txt"]
    assert "Skipping 1 of 6" in run_swincap(*command).err
    assert (photos / "0.txt").read_text() == "Mine."
    assert (photos / "deeper/5.txt").read_text() == sentence(*KINDS[5]) + "\n"
    run_swincap(*command, "--overwrite")
    assert (photos / "0.txt").read_text() == sentence() + "\n"


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.json"])
def test_another_programs_or_models_file_is_left_alone(photos, tiny, store, name):
    edit_manifest(store / "tiny", version="2")
    run_swincap("caption", photos / "0.PNG", "--model", store / "tiny", "-o", name)
    for content in (Path(name).read_bytes(), b"my notes"):
        Path(name).write_bytes(content)
        done = run_swincap("caption", photos, "--model", tiny, "-o", name)
        assert done.status == 1 and "--overwrite" in done.err
        assert Path(name).read_bytes() == content


def test_figures_never_replace_a_photo_or_each_other(photos, tiny):
    scene("blue").save(photos / "deeper/0.png")
    (figures := Path("figures")).mkdir()
    scene().save(figures / "1.png")
    run_swincap("caption", photos, "--model", tiny, "--overlay", figures, "-o", "out.csv")
    assert len(list(figures.iterdir())) == 8
    with Image.open(figures / "1.png") as mine, Image.open(figures / "2.png") as figure:
        assert (mine.width, figure.width) == (96, 8 + 5 * 232)


def test_a_name_that_is_not_utf8_makes_a_valid_csv_that_resumes(photos, tiny):
    Path(os.fsdecode(b"photos/caf\xe9.png")).write_bytes(PHOTO)
    command = ["caption", photos, "--model", tiny, "-o", "out.csv"]
    assert run_swincap(*command).status == 0
    assert "Skipping 7 of 7" in run_swincap(*command).err
    assert "photos/caf\\udce9.png" in [row["file"] for row in rows_in(Path("out.csv"))]


def test_a_second_run_on_one_output_is_refused(photos, tiny):
    (out := Path("out.jsonl")).write_text("half a row")
    with only_writer_of(out):
        done = run_swincap("caption", photos, "--model", tiny, "-o", out, "--overwrite")
    assert "Another swincap is writing" in done.err and out.read_text() == "half a row"
    assert sorted(os.listdir()) == ["out.jsonl", "photos"]


def test_a_pull_clears_what_a_killed_one_left(tiny, tmp_path):
    (tmp_path / f".tiny.{'0a' * 16}").mkdir()
    assert run_swincap("pull", tiny, "--to", tmp_path).status == 0
    assert os.listdir(tmp_path) == ["tiny"]


def test_both_commands_give_the_version():
    expected = f"swincap {importlib.metadata.version('swincap')}\n"
    assert run_swincap("--version").out == run_trainer("--version").out == expected


def test_other_programs_folders_are_skipped_and_all_else_is_counted(photos, tiny, monkeypatch):
    junk = ["@eaDir/0.PNG", "#recycle", "deeper/@Recycle", "Cat Previews.lrdata/A", "Private/2020"]
    for folder in junk:
        (photos / folder).mkdir(parents=True)
        scene().save(photos / folder / "thumbnail.jpg")
    for name in ("a.svg", "b.MP4", "deeper/c.mp4", "d.CR2", "0.PNG.xmp"):
        (photos / name).write_text("x")
    monkeypatch.setattr("app.folders.listing.reads_raw", lambda: False)
    flags = ["--exclude", "private/", "--exclude", "deeper/4.*", "--exclude", "photos/1.PNG"]
    done = run_swincap("caption", photos, "--model", tiny, "-o", photos / "out.csv", *flags)
    assert [row["file"][-5] for row in rows_in(photos / "out.csv")] == [*"0235"]
    counts = done.err.removeprefix("Passed over: ").removesuffix(".\n").split(", ")
    folders = {f"1 {each} folder" for each in ("@eaDir", "#recycle", "@Recycle", ".lrdata")}
    assert {*counts} == {"3 excluded", "2 .mp4", "1 .svg", "1 .cr2 (needs swincap[raw])"} | folders


def test_a_review_sheet_is_never_added_to_or_replaced_unasked(photos, tiny):
    command = ["caption", photos, "--model", tiny, "--format", "review", "-o", "review.csv"]
    assert run_swincap(*command).status == 0
    Path("review.csv").write_text("a week of work")
    assert "may hold corrections" in run_swincap(*command).err
    assert Path("review.csv").read_text() == "a week of work"
    assert sorted(os.listdir()) == ["photos", "review.csv"]
