"""What is inside a photo, and which file is its sidecar."""

import os
import shutil
from pathlib import Path

import pillow_heif
import pytest

from app.folders.xmp.placeholders import is_machine_comment, is_placeholder
from tests.app.folders.programs import edit, exiftool, in_immich, needs_exiftool, read
from tests.conftest import run_swincap, shared
from tests.scenes import scene, sentence

pytestmark = needs_exiftool


def save(photo, *changes, colour="red"):
    pillow_heif.register_heif_opener()
    scene(colour).save(photo, "HEIF" if photo.suffix == ".hif" else None, quality=95)
    if changes:
        edit(photo, *changes)
    return photo


def test_each_shared_example_gives_its_right_result(tagged, tmp_path):
    folder = tmp_path / "metadata"
    shutil.copytree(shared("inputs/metadata"), folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    command = ["caption", "--model", tagged]
    lines = run_swincap(*command, folder).out.splitlines()
    captions = {Path(name).name: text for name, text in (line.split("\t") for line in lines)}
    assert run_swincap(*command, folder, "--format", "xmp", "--sync").status == 0
    shown = dict(zip(captions, in_immich(*(folder / name for name in captions)), strict=True))
    for name in ("described.heic", "iptc-plus-xmp.jpg", "exif-only.jpg"):
        assert shown[name][0] == "Our cat on moving day"
        assert "Description" not in read(folder / f"{name}.xmp")
    for name in ("described.heic", "iptc-plus-xmp.jpg"):
        assert shown[name][1] == ["Family", *shown["exif-only.jpg"][1]]
    assert shown["exif-only.jpg"][1]
    assert shown["iptc-latin1.jpg"][1][:2] == ["München", "Kätzchen"]
    for name in ("placeholder.jpg", "trip.jpg", "trip.png", "nul.jpg"):
        assert shown[name][0] == captions[name]
    assert shown["nul.jpg"][1][0] == "Köln" and "trip.xmp" not in shown["trip.png"][1]
    assert sorted(each.name for each in folder.glob("trip*xmp")) == ["trip.png.xmp", "trip.xmp"]


def test_no_sidecar_hides_what_is_inside_a_photo_of_any_format(photos, caption):
    xmp = "-XMP:Description=Mine", "-XMP:Subject=Tết"
    made = [save(photos / f"a.{kind}", *xmp) for kind in "heic hif avif webp tif png gif".split()]
    iptc = "-IPTC:Caption-Abstract=Mine", "-IPTC:Keywords=Tết", "-XMP:Rating=3"
    made.append(save(photos / "unmarked-utf8.jpg", "-charset", "iptc=utf8", *iptc))
    made.append(save(photos / "windows.jpg", "-XPComment=Mine", "-XPKeywords=Tết"))
    for field in ("EXIF:ImageDescription", "EXIF:UserComment", "XMP:Description-vi"):
        made.append(save(photos / f"{field[5:]}.jpg", f"-{field}=Mine", "-TagsList=Tết"))
    assert caption().status == 0
    for photo, (description, tags) in zip(made, in_immich(*made), strict=True):
        assert description in ("Mine", "") and tags == ["Tết", "cherry tomato"], photo
    assert b"Description" not in exiftool(
        "-Description*", "-ext", "xmp", "-s", *photos.glob("[!0-9]*xmp")
    )


def test_keywords_keep_their_letters(photos, caption):
    words = ["München", "1.50", "AC/DC", "<&>"]
    photo = save(photos / "-a\nb.jpg", *(f"-IPTC:Keywords={each}" for each in words), "-TagsList=X")
    odd = photo.rename(photos / os.fsdecode(b"-caf\xe9\n.jpg"))
    assert b"M\xfcnchen" in odd.read_bytes() and caption().status == 0
    text = Path(f"{odd}.xmp").read_text()
    for word in ["München", "1.50", "AC/DC", "&lt;&amp;&gt;"]:
        assert text.count(f"<rdf:li>{word}</rdf:li>") == 2


@pytest.mark.parametrize("text", ["OLYMPUS DIGITAL CAMERA     ", " " * 31, "Acme Z1"])
def test_immich_shows_the_caption_and_not_a_cameras_placeholder(photos, caption, text):
    camera = "-EXIF:Make=Acme", "-EXIF:Model=Z1", f"-EXIF:ImageDescription={text}"
    photo = save(photos / "camera.jpg", *camera)
    caption()
    assert in_immich(photo) == [(sentence(), ["cherry tomato"])]
    edit(f"{photo}.xmp", "-XMP-dc:Description=Mine")
    caption()
    assert in_immich(photo)[0][0] == "Mine"


def test_a_persons_words_are_not_taken_for_a_placeholder():
    for text in ["Digital camera", "MY NEW DIGITAL CAMERA", "?", "Default view", "Rome: day 2"]:
        assert not is_placeholder(text) and not is_machine_comment(text)
    assert is_placeholder("<KENOX S630  / Samsung S630>") and is_placeholder("DCIM\\100GOPRO")
    assert is_machine_comment("filter: 0; fileterIntensity: 0.0; module: photo;")


def test_a_photo_whose_metadata_cannot_be_read_gets_no_sidecar(photos, caption):
    photo = save(photos / "broken.jpg", "-XMP:Description=Mine")
    photo.write_bytes(photo.read_bytes().replace(b"</rdf:Alt>", b"</rdf:Al?>"))
    done = caption()
    assert done.status == 1 and "metadata inside broken.jpg cannot be read" in done.err
    assert len([*photos.rglob("*.xmp")]) == 6


def test_without_exiftool_nothing_is_written(photos, caption, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs the program exiftool" in caption().err and not [*photos.rglob("*.xmp")]


def test_a_sidecar_marked_as_another_pictures_is_left_to_it(photos, caption):
    jpeg, png = save(photos / "trip.jpg"), save(photos / "trip.png", colour="blue")
    exiftool("-o", photos / "trip.xmp", "-SidecarForExtension=JPG", "-Subject=Mine")
    caption()
    assert in_immich(jpeg, png) == [
        (sentence(), ["Mine", "cherry tomato"]),
        (sentence("blue"), ["ocean"]),
    ]
    assert caption().read == [] and not (photos / "trip.jpg.xmp").exists()


@pytest.mark.parametrize(
    ("other", "photo", "sidecar", "marks", "tags"),
    [
        ("clip.mp4", "clip.jpg", "clip.xmp", ["-XMP-dc:Format=video/mp4"], []),
        ("clip.mp4", "clip.mp4.jpg", "clip.mp4.xmp", [], []),
        ("clip.MOV", "clip.jpg", "clip.xmp", [], ["Mine"]),
        ("clip.bmp", "clip.jpg", "clip.xmp", [], ["Mine"]),
    ],
    ids=["a film's", "a film's by name", "perhaps a film's", "perhaps another picture's"],
)
def test_a_sidecar_that_may_be_another_files_is_neither_written_to_nor_hidden(
    photos, caption, other, photo, sidecar, marks, tags
):
    (photos / other).write_text("never read")
    exiftool("-o", file := photos / sidecar, "-Subject=Mine", *marks)
    before = file.read_bytes()
    photo = save(photos / photo)
    caption("--exclude", other)
    assert file.read_bytes() == before
    assert in_immich(photo) == [(sentence(), [*tags, "cherry tomato"])]


def test_a_raw_file_and_its_jpeg_share_a_sidecar(photos, caption):
    jpeg = save(photos / "shot.jpg", "-Subject=In the JPEG")
    shutil.copyfile(save(photos / "raw.tif", "-Subject=In the RAW"), photos / "shot.dng")
    exiftool("-o", photos / "shot.xmp", "-Rating=3")
    assert caption().status == 0 and [*photos.glob("shot*xmp")] == [photos / "shot.xmp"]
    assert sorted(in_immich(jpeg)[0][1]) == ["In the JPEG", "In the RAW", "cherry tomato"]
    assert caption().read == []


def test_a_sidecar_that_ends_in_a_nul_is_added_to(photos, caption):
    exiftool("-o", file := photos / "0.PNG.xmp", "-Subject=Köln")
    file.write_bytes(file.read_bytes() + b"\0")
    assert caption().status == 0 and read(file)["Subject"] == ["Köln", "cherry tomato"]
