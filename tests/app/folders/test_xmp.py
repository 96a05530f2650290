import shutil
from dataclasses import replace

import pytest

from app.folders.xmp.packet import Xmp
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from swincap.text.spelling import Spelling
from tests.app.folders.programs import exiftool, needs_exiftool, read
from tests.scenes import scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest

pytestmark = needs_exiftool

LISTS = ("Subject", "TagsList", "HierarchicalSubject")
FACES = (
    "{AppliedToDimensions={W=96,H=64,Unit=pixel},RegionList=[{Name=Ánh,Type=Face,"
    "Area={X=0.3,Y=0.4,W=0.1,H=0.2,Unit=normalized}}]}"
)


def test_exiftool_reads_the_caption_and_the_tags(photos, caption, tagged, tmp_path):
    bundle = read_bundle(tagged)
    spelling = Spelling(usual={"red": '"đỏ thẫm"', "block": "R&D's <khối>"})
    bundle.tagger.names[0] = bundle.tagger.names[0].model_copy(update={"name": 'cà "chua" & me'})
    model = write_bundle(tmp_path / "odd", replace(bundle, spelling=spelling)).folder
    before = (photos / "0.PNG").read_bytes()
    assert caption(model=model).status == 0
    fields = read(photos / "0.PNG.xmp")
    assert fields["Description"] == """A "đỏ thẫm" R&D's <khối> on the left."""
    assert [fields.get(name) for name in LISTS] == [['cà "chua" & me'], None, None]
    assert (photos / "0.PNG").read_bytes() == before
    assert "Skipping 6 of 6" in caption(model=model).err


@pytest.mark.parametrize("name", ["0.PNG.xmp", "0.xmp"])
@pytest.mark.parametrize("style", [[], ["-api", "Compact=Shorthand,OneDesc"]])
def test_a_sidecar_that_exiftool_wrote_loses_nothing(photos, caption, name, style):
    theirs = ["-Rating=4", f"-RegionInfo={FACES}", "-Subject=Tết", "-Subject=Family"]
    theirs += ["-HierarchicalSubject=Family|Tết", "-XMP:Description=Our <own> words"]
    exiftool(*style, "-o", file := photos / name, *theirs, "-XMP:Description-vi=Lời của tôi")
    file.chmod(0o640)
    before = read(file)
    assert caption().status == 0 and file.stat().st_mode & 0o777 == 0o640
    after = read(file)
    for key, value in before.items():
        assert after[key] == ([*value, "cherry tomato"] if key in LISTS else value)
    assert "TagsList" not in after
    assert [*photos.glob("0.*xmp")] == [file]
    caption("--overwrite")
    assert read(file).items() >= (after | {"Description": sentence()}).items()


def test_a_later_run_replaces_its_own_words_and_never_a_persons(photos, caption):
    caption()
    exiftool("-overwrite_original", "-Subject+=Mine", photos / "0.PNG.xmp")
    exiftool("-overwrite_original", "-XMP:Description=Corrected.", photos / "1.PNG.xmp")
    assert "Skipping 6 of 6" in caption().err
    for number in (0, 1):
        scene("blue", size=(90, 60)).save(photos / f"{number}.PNG")
    assert "Skipping 4 of 6" in caption().err
    first, second = (read(photos / f"{number}.PNG.xmp") for number in (0, 1))
    assert (first["Description"], first["Subject"]) == (sentence("blue"), ["Mine", "ocean"])
    assert (second["Description"], second["Subject"]) == ("Corrected.", ["ocean"])


@pytest.mark.parametrize(
    "tags", [("XMP:Subject", "XMP:Description"), ("IPTC:Keywords", "IPTC:Caption-Abstract")]
)
def test_a_new_sidecar_does_not_hide_what_is_in_the_photo(photos, caption, tags):
    scene().save(photo := photos / "own.jpg", quality=95)
    exiftool("-overwrite_original", f"-{tags[0]}=Holiday", f"-{tags[1]}=Mine", photo)
    caption()
    fields = read(photos / "own.jpg.xmp")
    assert "Description" not in fields and fields["Subject"] == ["Holiday", "cherry tomato"]


def test_a_doubtful_caption_can_be_left_out_while_the_tags_go_in(photos, caption, tagged, tmp_path):
    edit_manifest(model := shutil.copytree(tagged, tmp_path / "unsure"), low_confidence_below=1)
    caption(model=model)
    caption("--withhold-low-confidence", model=model)
    fields = read(photos / "0.PNG.xmp")
    assert "Description" not in fields and fields["Subject"] == ["cherry tomato"]


@pytest.mark.parametrize(
    "content",
    [b"<x:xmpmeta", b"<notes/>", b'<!DOCTYPE a [<!ENTITY b "c">]>' + bytes(Xmp())],
    ids=["cut short", "not XMP", "with entities"],
)
def test_a_sidecar_that_cannot_be_parsed_is_reported_and_left_alone(photos, caption, content):
    (file := photos / "0.PNG.xmp").write_bytes(content)
    done = caption("--overwrite")
    assert done.status == 1 and "0.PNG.xmp alone" in done.err
    assert file.read_bytes() == content and len([*photos.rglob("*.xmp")]) == 6


def test_sync_removes_a_lost_photos_sidecar_only_if_it_is_all_its_own(photos, caption):
    caption()
    exiftool("-overwrite_original", "-Rating=5", photos / "1.PNG.xmp")
    for number in (0, 1):
        (photos / f"{number}.PNG").unlink()
    caption()
    assert (photos / "0.PNG.xmp").exists()
    assert "Removed 1 sidecars" in caption("--sync").err
    assert not (photos / "0.PNG.xmp").exists() and read(photos / "1.PNG.xmp")["Rating"] == 5
