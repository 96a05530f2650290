"""Other programs, as they read and write a photo with its sidecar."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def exiftool(*arguments):
    done = subprocess.run(["exiftool", "-q", *map(str, arguments)], capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


def edit(file, *changes):
    exiftool("-q", "-overwrite_original", *changes, file)


def read(file):
    """All but swincap's own record, and the name of the program that last wrote."""
    (fields,) = json.loads(exiftool("-json", "-struct", "-XMP:all", "-Warning", file))
    assert "Warning" not in fields
    return {name: value for name, value in fields.items() if name not in ("Record", "XMPToolkit")}


def in_immich(*photos):
    """Each one's description and tags, in the order of reading of Immich's metadata service."""
    names = [(Path(f"{photo}.xmp"), photo.with_suffix(".xmp")) for photo in photos]
    sidecars = [next(filter(Path.exists, each), None) for each in names]
    found = json.loads(exiftool("-json", "-use", "MWG", *photos, *filter(None, sidecars)))
    by_name = {each["SourceFile"]: each for each in found}
    shown = []
    for photo, sidecar in zip(photos, sidecars, strict=True):
        fields = by_name[str(photo)] | by_name.get(str(sidecar), {})
        description = fields.get("ImageDescription") or fields.get("Description") or ""
        tags = fields.get("TagsList") or fields.get("HierarchicalSubject") or fields.get("Keywords")
        tags = tags if isinstance(tags, list) else [tags] * bool(tags)
        shown.append((description.strip(), [str(each).replace("|", "/") for each in tags]))
    return shown
