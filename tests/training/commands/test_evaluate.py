import json

from swincap.bundles.reading import read_bundle
from tests.conftest import run_trainer
from training.data.readers.rows import ColumnNames
from training.evaluation.held_out import held_out


def test_evaluate_and_sweep_score_the_photos_that_fit_held_out(tiny, data_set):
    result = json.loads(run_trainer("evaluate", tiny, data_set, "--json").out)
    assert (result["split"], result["photos"], result["bleu4"]) == ("test", 3, 100)
    widths = json.loads(run_trainer("sweep", tiny, data_set, "--widest", 3, "--json").out)
    assert [(each["split"], each["beam_size"]) for each in widths] == [
        ("dev", width) for width in (1, 2, 3)
    ]


def with_splits(data_set, file, tested):
    header, *rows = data_set.read_text().splitlines()
    rows = [f"{row},{'test' if n < tested else 'train'}" for n, row in enumerate(rows)]
    file.write_text("\n".join([f"{header},split", *rows]))
    return file


def test_sweep_finds_the_dev_split_that_fit_drew(fit, data_set, tmp_path):
    file, images = with_splits(data_set, tmp_path / "c.csv", 6), ["--images", data_set.parent]
    bundle = fit("--steps", 20, "--seed", 5, *images, data=file)
    (result,) = json.loads(run_trainer("sweep", bundle, file, *images, "--widest", 1, "--json").out)
    assert (result["split"], result["photos"]) == ("dev", 2)
    _, dev = held_out(
        read_bundle(bundle).manifest, file, [data_set.parent], ColumnNames(), "dev", tmp_path
    )
    report = (tmp_path / "model.run/report.html").read_text()
    assert all(f"{each.path.name} (dev)" in report for each in dev)


def test_the_cider_of_one_photo_comes_with_a_warning(tiny, data_set, tmp_path):
    file = with_splits(data_set, tmp_path / "c.csv", 1)
    file.write_text(file.read_text().rpartition("\n")[0])  # no longer the file that `tiny` split
    assert (
        "one photo, so its CIDEr is 0"
        in run_trainer("evaluate", tiny, file, "--images", data_set.parent).err
    )


def test_a_bundles_scores_are_those_that_evaluate_gives(fit, data_set):
    bundle = fit("--steps", 15)
    result = json.loads(run_trainer("evaluate", bundle, data_set, "--json").out)
    assert read_bundle(bundle).manifest.scores["test"].items() <= result.items()
