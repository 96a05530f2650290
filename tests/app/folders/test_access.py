"""Who owns and may read what a run writes, and what a kill leaves."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.folders.programs import needs_exiftool
from tests.conftest import ROOT, run_swincap

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
OUTPUTS = [
    (["-o", "photos/out.csv", "--sync"], "photos/out.csv"),
    (["-o", "photos/out.csv", "--format", "review"], "photos/out.csv"),
    (["--format", "txt"], "photos/0.txt"),
    pytest.param(["--format", "xmp"], "photos/0.PNG.xmp", marks=needs_exiftool),
]


def access(file):
    status = os.stat(file)
    attributes = {name: os.getxattr(file, name) for name in os.listxattr(file)}
    return status.st_uid, status.st_gid, status.st_mode & 0o7777, attributes


def set_attribute(file, name, value):
    try:
        os.setxattr(file, name, value)
    except OSError:
        pytest.skip(f"this file system has no {name}")


@as_root
@pytest.mark.parametrize(("flags", "file"), OUTPUTS)
def test_a_rewritten_file_keeps_its_owner_and_attributes(photos, tiny, flags, file):
    run_swincap("caption", photos, "--model", tiny, *flags)
    os.chown(file, 1234, 5678)
    os.chmod(file, 0o660)
    set_attribute(file, "user.xdg.tags", b"mine")
    before, inode = access(file), os.stat(file).st_ino
    assert run_swincap("caption", photos, "--model", tiny, *flags, "--overwrite").status == 0
    assert access(file) == before and os.stat(file).st_ino != inode
    for hidden in photos.glob(".*"):
        assert access(hidden)[:3] == before[:3]


@as_root
@pytest.mark.parametrize(("flags", "file"), OUTPUTS[2:])
def test_a_new_sidecar_has_the_owner_and_readers_of_its_photo(photos, tiny, flags, file):
    os.chown(photos / "0.PNG", 1234, 5678)
    os.chmod(photos / "0.PNG", 0o550)
    run_swincap("caption", photos, "--model", tiny, *flags)
    assert access(file)[:3] == (1234, 5678, 0o640)


def test_a_folders_access_list_does_not_open_a_private_photos_sidecar(photos, tiny):
    owner, user, group, mask, others = 1, 2, 4, 16, 32
    entries = [(owner, 6, -1), (user, 4, 1234), (group, 4, -1), (mask, 4, -1), (others, 0, -1)]
    handed_down = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    set_attribute(photos, "system.posix_acl_default", handed_down)
    (photos / "0.PNG").chmod(0o640)
    run_swincap("caption", photos, "--model", tiny, "--format", "txt")
    assert access(photos / "0.txt") == access(photos / "0.PNG")


@pytest.mark.parametrize(("flags", "file"), OUTPUTS)
def test_the_next_run_removes_what_a_kill_left(photos, tiny, flags, file):
    killed = f"""if True:
        import os, pathlib
        from swincap.system.atomic import replacing
        file = pathlib.Path({file!r})
        with replacing(file, alone=file.suffix == ".csv"):
            os.kill(os.getpid(), 9)
    """
    subprocess.run([sys.executable, "-c", killed], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert len([*photos.glob(".*")]) == 1
    (mine := photos / ".mine.xmp").write_text("")
    assert run_swincap("caption", photos, "--model", tiny, *flags).status == 0
    assert {*photos.glob(".*")} - {Path("photos/.out.csv.sync")} == {mine}
