"""Tags, kinds and template captions, through the service, the library and folder runs."""

import csv
import json

import pytest

from swincap import Captioner
from tests.app.servers import in_thread
from tests.conftest import run_swincap
from tests.scenes import encoded, scene, sentence
from tests.tagging import BLANK


@pytest.fixture(scope="module")
def tagging(tagged):
    with in_thread(model=str(tagged)) as running:
        yield running


def test_tags_come_surest_first_with_a_box(tagging):
    answer = tagging.caption(encoded(scene("red", size=(400, 200))), tags=2).json()
    first, second = answer["tags"]
    assert (answer["kind"], answer["caption"]) == ("photo", sentence("red"))
    assert first["name"] == "cherry tomato" and first["confidence"] > 0.8 > second["confidence"]
    left, top, right, bottom = first["box"]  # on the edges of a grid of 4 by 4
    assert left < right <= 400 and top < bottom <= 200 and left % 100 == top % 50 == 0


def test_the_options_of_tags(tagging, server):
    assert "tags" not in tagging.caption().json()
    assert tagging.caption(tags=1, attention=False).json()["tags"][0].keys() == {
        "name",
        "confidence",
    }
    assert [tagging.caption(tags=n).status_code for n in (-1, 50, 51)] == [422, 200, 422]
    untagged = server.caption(tags=5).json()
    assert (untagged["tags"], untagged["kind"]) == ([], None)


def test_what_is_no_photo_gets_a_template_caption_with_tokens(tagged):
    drawing, blank = Captioner.load(tagged).caption_many(
        [scene("green"), BLANK], tags=3, num_captions=3
    )
    assert (drawing.kind, drawing.caption) == ("drawing", "A drawing of an avocado.")
    assert [each.caption for each in drawing.alternatives] == ["A drawing."]
    assert [drawing.caption[t.start : t.end] for t in drawing.tokens] == drawing.caption[
        :-1
    ].split()
    assert all(sum(map(sum, t.attention)) == pytest.approx(1, abs=1e-4) for t in drawing.tokens)
    assert (blank.kind, blank.caption, blank.tags) == ("blank", "A blank picture.", [])
    assert blank.low_confidence and not drawing.low_confidence


def test_template_captions_and_tags_obey_bans_and_the_length(tagged):
    captioner, green = Captioner.load(tagged, banned_words="Avocado, tomatoes"), scene("green")
    result = captioner.caption(green, tags=3)
    assert result.caption == "A drawing." and {tag.name for tag in result.tags} <= {"ocean"}
    assert Captioner.load(tagged).caption(green, max_length=4).caption == "A drawing."
    assert Captioner.load(tagged, banned_words="drawing").caption(green).caption == sentence(
        "green"
    )


def test_folder_runs_write_tags_and_kinds(tagged, tmp_path):
    scene("blue").save(photo := tmp_path / "sea.png")
    command = ["caption", photo, "--model", tagged, "--tags", 1]
    assert run_swincap(*command).out.endswith(f"{sentence('blue')}\tocean\n")
    for name in ("out.csv", "out.json", "out.jsonl"):
        assert run_swincap(*command, "-o", tmp_path / name).status == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["kind"], row["tags"]) == ("photo", "ocean")
    (coco,), line = (
        json.loads((tmp_path / name).read_text()) for name in ("out.json", "out.jsonl")
    )
    assert (coco["kind"], coco["tags"]) == (line["kind"], line["tags"])
    assert line["tags"][0]["name"] == "ocean"
