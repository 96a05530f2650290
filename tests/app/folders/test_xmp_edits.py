"""What people and their programs do to sidecars and photos between runs."""

import os
import random
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from swincap.text.spelling import Spelling
from tests.app.folders.programs import edit, exiftool, in_immich, needs_exiftool, read
from tests.scenes import scene, sentence

pytestmark = needs_exiftool

GERMAN = "A rot block on the left."
DARKTABLE = next(Path("/usr/lib").glob("*/darktable/libdarktable.so"), None)


@pytest.fixture(scope="module")
def german(tagged, tmp_path_factory):
    bundle = read_bundle(tagged).with_manifest(language="de")
    bundle.tagger.names[0] = bundle.tagger.names[0].model_copy(update={"name": "Tomate"})
    bundle = replace(bundle, spelling=Spelling(usual={"red": "rot"}))
    return write_bundle(tmp_path_factory.mktemp("german") / "de", bundle).folder


def touch(photo):
    os.utime(photo, (later := photo.stat().st_mtime + 10, later))


def test_each_language_keeps_its_description_and_each_model_its_tags(photos, caption, german):
    caption()
    caption(model=german)
    fields = read(photos / "0.PNG.xmp")
    assert fields["Description"] == fields["Description-en"] == sentence()
    assert fields["Description-de"] == GERMAN
    assert fields["Subject"] == ["cherry tomato", "Tomate"]
    assert caption().read == caption(model=german).read == []
    edit(photos / "0.PNG.xmp", "-XMP:Description-de=Meine Worte")
    touch(photos / "0.PNG")
    caption(model=german)
    assert read(photos / "0.PNG.xmp") == fields | {"Description-de": "Meine Worte"}


def test_a_correction_of_the_default_is_not_hidden_by_its_language(photos, caption, german):
    caption()
    caption(model=german)
    edit(photos / "0.PNG.xmp", "-XMP:Description-x-default=Mine")
    caption()
    texts = {k: v for k, v in read(photos / "0.PNG.xmp").items() if "Description" in k}
    assert texts == {"Description": "Mine", "Description-de": GERMAN}


def test_overwrite_retires_another_model_of_the_same_language(photos, caption, german, tmp_path):
    english = write_bundle(tmp_path / "other", read_bundle(german).with_manifest(language="en"))
    caption(model=english.folder)
    caption()
    assert in_immich(photos / "0.PNG") == [(sentence(), ["Tomate", "cherry tomato"])]
    caption("--overwrite")
    assert in_immich(photos / "0.PNG") == [(sentence(), ["cherry tomato"])]


def test_what_is_not_a_photo_gets_its_kind_as_a_keyword(photos, caption):
    caption()
    assert read(photos / "2.PNG.xmp")["Subject"] == ["avocado", "drawing"]


def test_a_description_that_overwrite_set_aside_stays_aside(photos, caption):
    edit(photo := photos / "0.PNG", "-EXIF:ImageDescription=Mine")
    caption("--overwrite")
    touch(photo)
    caption()
    assert in_immich(photo)[0][0] == sentence()
    edit(photo, "-EXIF:ImageDescription=Newer words")
    caption()
    assert in_immich(photo)[0][0] == "Newer words"


def test_a_tag_moved_into_a_hierarchy_stays_in_the_flat_list(photos, caption):
    caption()
    edit(file := photos / "0.PNG.xmp", "-HierarchicalSubject=Food|cherry tomato")
    caption()
    caption("--banned-words", "cherry tomato")
    fields = read(file)
    assert fields["Subject"] == ["cherry tomato"]
    assert fields["HierarchicalSubject"] == ["Food|cherry tomato"]


def test_a_new_rating_leaves_the_sidecar_unwritten(photos, caption):
    caption()
    edit(file := photos / "0.PNG.xmp", "-Rating=5")
    before = file.read_bytes()
    assert caption().read == [] and file.read_bytes() == before


def test_a_later_releases_record_is_left_alone(photos, caption):
    caption()
    file = photos / "0.PNG.xmp"
    file.write_bytes(later := file.read_bytes().replace(b'"format":2', b'"format":3'))
    assert "Upgrade swincap" in caption("--overwrite").err and file.read_bytes() == later


@pytest.fixture
def darktable(tmp_path):
    """Runs Lua on the photo, as `image`, in a library that lasts from one call to the next."""
    if not (DARKTABLE and shutil.which("lua5.4") and shutil.which("xvfb-run")):
        pytest.skip("needs darktable, lua5.4 and xvfb")

    def run(photo, code):
        script = f"""
            package.cpath = "{DARKTABLE.parent}/lib?.so"
            local dt = require("darktable")("--configdir", "{tmp_path}/darktable",
                "--cachedir", "{tmp_path}/darktable", "--disable-opencl")
            local image = dt.database.get_image(1) or dt.database.import("{photo.absolute()}")
            {code}
        """
        command = ["xvfb-run", "-a", "lua5.4", "-e", script]
        subprocess.run(command, capture_output=True, check=True, timeout=120)
        return read(f"{photo}.xmp")

    return run


def test_what_darktable_drops_unread_is_put_back(photos, caption, darktable):
    darktable(photo := photos / "0.PNG", "image.rating = 2")
    caption()
    for tags in (["Pets/Tom"], ["Pets/Tom", "Rome"]):
        name = tags[-1].replace("/", "|")
        fields = darktable(photo, f'dt.tags.attach(dt.tags.create("{name}"), image)')
        assert "Description" not in fields and "cherry tomato" not in fields["Subject"]
        assert caption().read == []
        ((description, shown),) = in_immich(photo)
        assert (description, sorted(shown)) == (sentence(), [*tags, "cherry tomato"])
    edit(f"{photo}.xmp", *(f"-TagsList={each}" for each in [*shown, "From Immich"]))
    caption()
    darktable(photo, 'dt.tags.detach(dt.tags.find("Rome"), image)')
    caption()
    assert sorted(in_immich(photo)[0][1]) == ["From Immich", "Pets/Tom", "cherry tomato"]


def test_what_a_person_deletes_in_darktable_stays_deleted(photos, caption, darktable, german):
    caption()
    caption(model=german)
    photo = photos / "0.PNG"
    fields = darktable(photo, 'dt.tags.detach(dt.tags.find("Tomate"), image)')
    assert GERMAN in fields["Description"]  # joined to the English
    touch(photo)
    caption(model=german)
    assert in_immich(photo) == [(sentence(), ["cherry tomato"])]
    assert read(f"{photo}.xmp")["Description-de"] == GERMAN
    darktable(photo, 'image.description = ""; image.rating = 4')
    touch(photo)
    caption()
    assert in_immich(photo) == [("", ["cherry tomato"])]


@dataclass
class Wishes:
    """What people have done to one photo, and so what Immich must show."""

    colour: str = "red"
    inside: str = ""  # a description in the photo
    beside: str = ""  # and in its sidecar
    is_deleted: bool = False
    keywords: set = field(default_factory=set)
    deleted: set = field(default_factory=set)


def act(rng, photo, wishes, shown, word):
    """One edit, in the way of some program. Returns exiftool's arguments for it."""
    sidecar, (description, tags) = f"{photo}.xmp", shown
    lists = read_lists(sidecar)
    action = rng.choice(["add", "add", "embed", "delete", "delete", "move", "describe", "clear"])
    if action == "embed":
        wishes.keywords.add(word)
        return [f"-{rng.choice(['IPTC:Keywords+', 'XMP:Subject+', 'TagsList+'])}={word}", photo]
    if action == "describe" and not wishes.inside:
        if wishes.beside or rng.random() < 0.6:
            wishes.beside = word
            as_immich = [f"-XMP:ImageDescription={word}"] * ("tiff:" in lists or rng.random() < 0.5)
            return [f"-XMP:Description={word}", *as_immich, sidecar]
        wishes.inside = word
        return [f"-{rng.choice(['XMP:Description', 'EXIF:ImageDescription'])}={word}", photo]
    if action == "clear" and description and not wishes.inside:
        wishes.beside, wishes.is_deleted = "", True
        return ["-XMP:Description=", "-XMP:ImageDescription=", sidecar]
    name = rng.choice(["Subject", "TagsList", "HierarchicalSubject"])
    now = [*tags]
    can_move = action == "move" and lists & {"TagsList", "HierarchicalSubject"}
    if (action == "delete" or can_move) and len(tags) > 1:
        now.remove(tag := rng.choice(tags))
        wishes.keywords.discard(tag)
        if action == "move":
            name = rng.choice(sorted(lists & {"TagsList", "HierarchicalSubject"}))
            now.append(f"{word}/{tag.rpartition('/')[2]}")
            wishes.keywords.add(now[-1])
        else:
            name = name if name in lists else "Subject"
            wishes.deleted.add(tag.rpartition("/")[2])
    else:
        now.append(word)
        wishes.keywords.add(word)
    spell = {"Subject": lambda t: t.rpartition("/")[2], "TagsList": str}
    values = [*map(spell.get(name, lambda t: t.replace("/", "|")), now)]
    return [*(f"-XMP:{name}={each}" for each in values), sidecar]


def read_lists(sidecar):
    text = Path(sidecar).read_text()
    marks = {"TagsList": "<digiKam:TagsList", "HierarchicalSubject": "<lr:hier", "tiff:": "<tiff:"}
    return {"Subject"} | {name for name, mark in marks.items() if mark in text}


def test_nothing_that_a_person_wrote_is_lost_hidden_or_brought_back(photos, caption, german):
    rng = random.Random(0)
    shutil.rmtree(photos)
    photos.mkdir()
    people = {photos / f"{number}.jpg": Wishes() for number in range(20)}
    for photo in people:
        scene().save(photo, quality=95)
    exiftool("-overwrite_original", "-EXIF:ImageDescription=SONY DSC", *[*people][:6])
    caption()
    shown = in_immich(*people)
    for turn in range(8):
        commands = []
        for (photo, wishes), seen in zip(people.items(), shown, strict=True):
            if rng.random() < 0.75:
                commands += [*act(rng, photo, wishes, seen, f"Word {turn}"), "-execute"]
            elif rng.random() < 0.7:  # the picture is edited, and keeps its metadata
                wishes.colour = rng.choice(["red", "blue"])
                before = shutil.copyfile(photo, f"{photo.stem}.jpg")
                scene(wishes.colour, seed=turn).save(photo, quality=95)
                commands += ["-tagsFromFile", before, "-all:all", photo, "-execute"]
        exiftool(*commands[:-1], "-common_args", "-q", "-q", "-overwrite_original")
        for photo in people:
            if photo.stat().st_mtime > 1e9 + 100:  # each turn's edits come a second later
                os.utime(photo, (1e9 + turn, 1e9 + turn))
        if rng.random() < 0.3:
            assert caption(model=german).status == 0
        assert caption("--sync", *rng.choice([[], [], ["--beam-size", 2]])).status == 0
        shown = in_immich(*people)
        for (photo, wishes), (description, tags) in zip(people.items(), shown, strict=True):
            own = "" if wishes.is_deleted else sentence(wishes.colour)
            is_camera = description == "SONY DSC" and not (wishes.beside or wishes.inside or own)
            assert is_camera or description == (wishes.beside or wishes.inside or own), photo
            leaves = {each.rpartition("/")[2] for each in tags}
            assert wishes.keywords <= {*tags} and not wishes.deleted & leaves, (photo, turn)
            tag = {"red": "cherry tomato", "blue": "ocean"}[wishes.colour]
            assert tag in leaves | wishes.deleted, (photo, turn)
    assert caption("--sync").status == 0 and in_immich(*people) == shown
