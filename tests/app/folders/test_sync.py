import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from tests.app.folders.test_folders import rows_in
from tests.conftest import run_swincap
from tests.scenes import KINDS, scene, sentence

FILES = ["out.jsonl", "out.csv", "out.json"]


def captions_in(name):
    rows = rows_in(Path(name))
    captions = {Path(row["file"]).name: row["caption"] for row in rows}
    assert len(captions) == len(rows)
    return captions


def change(photos):
    """Returns the captions that are then right."""
    (photos / "0.PNG").unlink()
    (photos / "1.PNG").rename(photos / "deeper/renamed.PNG")
    scene("blue", "right").save(photos / "2.PNG")
    os.utime(photos / "2.PNG", (2e9, 2e9))
    scene("green").save(photos / "new.PNG")
    kinds = {"renamed": KINDS[1], "2": ("blue", "right"), "new": ("green",)}
    return {f"{k}.PNG": sentence(*v) for k, v in (kinds | {n: KINDS[n] for n in (3, 4, 5)}).items()}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("begun_by", [["--sync"], []], ids=["sync", "a plain run"])
def test_the_output_comes_to_match_the_folder(photos, tiny, sync, name, begun_by):
    run_swincap("caption", photos, "--model", tiny, "-o", name, *begun_by)
    right = change(photos)
    assert sync(name) == ["2.PNG", "new.PNG", "renamed.PNG"]
    assert captions_in(name) == right
    before = Path(name).stat()
    assert sync(name) == [] and Path(name).stat().st_mtime_ns == before.st_mtime_ns
    assert len(sync(name, "--overwrite")) == 6 and captions_in(name) == right


def test_a_photo_replaced_by_an_older_one_is_noticed(photos, sync):
    sync("out.csv")
    scene("blue").save(photos / "0.PNG")
    os.utime(photos / "0.PNG", (1e9, 1e9))
    assert sync("out.csv") == ["0.PNG"]


def test_a_folder_that_is_missing_or_empty_removes_nothing(photos, sync):
    sync("out.csv")
    whole = Path("out.csv").read_bytes()
    shutil.rmtree(photos / "deeper")
    (photos / "deeper").mkdir()
    sync("out.csv")
    assert "Keeping 2 rows" in sync.last.err
    photos.rename("unmounted")
    for prepare in (lambda: None, photos.mkdir):
        prepare()
        sync("out.csv")
        assert sync.last.status == 1
    assert Path("out.csv").read_bytes() == whole
    sync("out.csv", "unmounted/0.PNG")
    assert len(rows_in(Path("out.csv"))) == 7


def test_a_changed_photo_that_cannot_be_read_keeps_its_row(photos, sync):
    sync("out.csv")
    (photos / "0.PNG").write_text("half copied")
    assert sync("out.csv") == sync("out.csv") == ["0.PNG"]
    assert captions_in("out.csv")["0.PNG"] == sentence()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("name", FILES[1:])
def test_a_kill_at_any_commit_loses_no_row(photos, sync, name, monkeypatch):
    sync(name)
    old, right = captions_in(name), change(photos)
    saved = {file: file.read_bytes() for file in (Path(name), Path(f".{name}.sync"))}
    times, left = Path(name).stat(), 0

    class Dying(sqlite3.Connection):
        def commit(self):
            nonlocal left
            if (left := left - 1) < 0:
                raise Killed
            super().commit()

    connect = sqlite3.connect
    monkeypatch.setattr("app.folders.outputs.row_file._SECONDS_BETWEEN_COMMITS", -1)
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Dying))
    seen = []
    for commits in range(7):
        for file, data in saved.items():
            file.write_bytes(data)
        os.utime(name, ns=(times.st_atime_ns, times.st_mtime_ns))
        left = commits
        with pytest.raises(Killed):
            sync(name)
        seen.append(captions_in(name))
        left = 1000
        assert len(sync(name)) == min(3, max(0, 5 - commits))
        assert captions_in(name) == right
        # No new row may pass for a person's correction.
        sync(name, "--banned-words", "block")
        assert "block" not in str(captions_in(name))
    assert seen == [old] * 6 + [right]
