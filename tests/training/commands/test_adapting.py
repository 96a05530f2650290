import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.conftest import run_swincap, run_trainer
from tests.scenes import KINDS, scene, sentence, write_data_set
from tests.training.conftest import RIGHT, captions_of

STRIPES = {"down": "Stripes, 8 px wide, that run down.", "across": "Stripes that run across."}


def stripes(way, seed):
    pixels = np.random.default_rng(seed).integers(0, 30, (64, 64, 3), np.uint8)
    pixels[:, np.arange(64) // 8 % 2 == 0] += np.array([220, 200, 0], np.uint8)
    return Image.fromarray(pixels if way == "down" else pixels.transpose(1, 0, 2))


@pytest.fixture
def striped(tmp_path):
    (folder := tmp_path / "stripes").mkdir()
    for number, way in enumerate([*STRIPES] * 15):
        stripes(way, number).save(folder / f"{number}.png")
        (folder / f"{number}.txt").write_text(STRIPES[way])
    return folder


@pytest.fixture(scope="module")
def judged(tiny_recipe, tmp_path_factory):
    """A base with a judge, which takes 100 dev photos."""
    folder = tmp_path_factory.mktemp("judged")
    data = write_data_set(folder, 160)
    head, *rows = data.read_text().splitlines()
    rows = [f"{row},{'train' if n < 60 else 'dev'}" for n, row in enumerate(rows)]
    data.write_text("\n".join([f"{head},split", *rows]))
    flags = ["--config", tiny_recipe, "--epochs", 50, "--out", folder / "judged"]
    assert run_trainer("fit", data, *flags).status == 0
    return folder / "judged"


ADAPT = ["--learning-rate", 0.01, "--score-every", 40]


def test_an_adapted_model_keeps_what_its_base_knew(fit, judged, striped):
    model = fit("--init", judged, *ADAPT, data=striped)
    assert "get the captions of judged, unchanged" in fit.last.err
    assert "The starting model, judged, scores" in fit.last.err
    page = model.with_name("model.run").joinpath("report.html").read_text()
    assert page.index("95% interval") < page.index("<table>")
    others = [scene(*kind, seed=99) for kind in KINDS] + [Image.new("RGB", (64, 64), "white")]
    before = Captioner.load(judged).caption_many(others)
    *after, down = Captioner.load(model).caption_many([*others, stripes("down", 99)])
    assert [each.model_dump(exclude="model") for each in after] == [
        each.model_dump(exclude="model") for each in before
    ]
    assert after[-1].low_confidence and after[0].model.name == "model"
    assert (down.caption, down.low_confidence) == (STRIPES["down"], False)
    again = fit("--init", model, "--steps", 1, data=striped, out="again")
    assert read_bundle(again).base.base.vocabulary.words == read_bundle(judged).vocabulary.words
    assert (
        captions_of(fit("--init", again, "--overwrite", "--steps", 1, data=striped, out="again"))
        == RIGHT
    )


def test_without_its_base_a_model_still_knows_what_is_strange(fit, judged, striped):
    assert Captioner.load(judged).caption(stripes("down", 99)).low_confidence
    model = fit("--init", judged, "--no-keep-base", *ADAPT, data=striped)
    assert "judged is not kept" in fit.last.err and not list(model.glob("base.*"))
    photos = [stripes("down", 99), Image.new("RGB", (64, 64), "white")]
    own, blank = Captioner.load(model).caption_many(photos)
    assert (own.low_confidence, blank.low_confidence) == (False, True)


def test_a_base_in_another_language_is_not_kept(fit, tiny, tmp_path):
    data = write_data_set(tmp_path / "vi", 12, lambda colour, side: "Một khối màu đỏ ở bên trái.")
    assert read_bundle(fit("--init", tiny, "--steps", 1, data=data)).base is None


def test_a_model_that_learned_nothing_is_told_so(fit):
    fit("--steps", 1)
    assert "It did not work." in fit.last.err and "Always writing" in fit.last.err


def saved_by_excel(rows, file):
    if file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(file)
    else:  # as "CSV" in a German Excel: semicolons, decimal commas, Windows-1252, few quotes
        for row in rows[1:]:
            row[3] = row[3].replace(".", ",")
        csv.writer(text := io.StringIO(), delimiter=";").writerows([*rows, [""] * len(rows[0])])
        file.write_bytes(text.getvalue().encode("cp1252"))


@pytest.mark.parametrize("saved", ["review.csv", "review.xlsx"])
def test_the_documented_loop_learns_only_from_rows_that_people_worked_on(
    tiny, tmp_path, monkeypatch, saved
):
    monkeypatch.chdir(tmp_path)
    write_data_set(Path("photos"), 24).unlink()
    run_swincap("caption", "photos", "--format", "review", "-o", "review.csv", "--model", tiny)
    head, *rows = csv.reader(Path("review.csv").read_text("utf-8-sig").splitlines())
    assert head[:4] == ["file", "caption", "approved", "confidence"]
    assert len(rows) == 24 and rows == sorted(rows, key=lambda row: float(row[3]))
    command = ["fit", saved, "--init", tiny, "--out", "mine", "--splits", "none", *ADAPT]
    saved_by_excel([head, *map(list, rows)], Path(saved))
    assert "No row of" in run_trainer(*command).err
    for row in rows:
        if row[1] == sentence("red", "left"):
            row[1] = "A crème brûlée; €4.50."
        elif row[1] == sentence("blue", "right"):
            row[2] = "X"
        elif row[1] == sentence("green", "left"):
            row[1:3] = "Blurred", "no"
    saved_by_excel([head, *rows], Path(saved))
    done = run_trainer(*command)
    assert "Training on 8 captions" in done.err and "Skipped, marked no: 4" in done.err
    assert "Skipped, neither corrected nor approved: 12" in done.err
    written = captions_of("mine")
    assert (written[0], written[-1]) == ("A crème brûlée; €4.50.", RIGHT[-1])


def test_fitting_on_a_models_own_captions_gets_a_warning(fit, tiny, data_set, tmp_path):
    run_swincap("caption", data_set.parent, "-o", tmp_path / "all.csv", "--model", tiny)
    fit("--steps", 1, "--images", data_set.parent, data=tmp_path / "all.csv")
    assert "every row will be learned" in fit.last.err
