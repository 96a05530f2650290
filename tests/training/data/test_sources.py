import shutil
from collections import Counter

import pytest

from swincap.bundles.manifest import SeededSplit
from tests.scenes import scene, write_data_set
from training.data.corpus import with_dev
from training.data.photo_check import check_photos
from training.data.photo_index import PhotoIndex
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.errors import DataError
from training.runs.studies import folds_of

BY_PATIENT = ColumnNames(group="patient")


def splits_of(corpus):
    return {example.path.name: example.split for example in corpus.examples}


def test_a_seeded_split_is_80_10_10_whatever_the_order_of_rows(data_set, tmp_path):
    header, *rows = data_set.read_text().splitlines()
    (turned := tmp_path / "turned.csv").write_text("\n".join([header, *reversed(rows)]))
    splits = splits_of(gather([data_set], [], ColumnNames()))
    assert Counter(splits.values()) == {"train": 24, "dev": 3, "test": 3}
    assert splits == splits_of(gather([turned], [data_set.parent], ColumnNames()))
    assert splits != splits_of(gather([data_set], [], ColumnNames(), seed=1))


def test_no_split_or_fold_parts_a_patient(data_set):
    folds = list(folds_of(gather([data_set], [], BY_PATIENT, "none"), 4, seed=0))
    for corpus in (gather([data_set], [], BY_PATIENT), *folds):
        assert len({(each.group, each.split) for each in corpus.examples}) == 10
    tested = Counter(each.path for fold in folds for each in fold.part("test"))
    assert list(tested.values()) == [1] * 30


def test_given_splits_are_kept_in_any_spelling(data_set, tmp_path):
    file = tmp_path / "given.csv"
    file.write_text("image,split,caption\n0.png,restval,a\n1.png,Val,b\n2.png,TEST,c\n")
    corpus = gather([file], [data_set.parent], ColumnNames())
    assert splits_of(corpus) == {"0.png": "train", "1.png": "dev", "2.png": "test"}
    file.write_text("image,split,caption\n0.png,holdout,a\n")
    with pytest.raises(DataError, match="line 2: the split 'holdout'"):
        gather([file], [data_set.parent], ColumnNames())


def test_a_copy_of_a_test_photo_is_never_trained_on(tmp_path):
    scene().save(tmp_path / "a.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "copy.png")
    (file := tmp_path / "c.csv").write_text("image,split,caption\na.png,train,x\ncopy.png,test,y")
    (example,) = check_photos(gather([file], [], ColumnNames())).examples
    assert (example.split, example.references) == ("test", ["x", "y"])


def test_what_is_skipped_is_counted_with_its_line(tmp_path):
    file = write_data_set(tmp_path, 5)
    (tmp_path / "0.png").unlink()
    (tmp_path / "1.png").write_bytes(b"not a photo")
    file.write_text(file.read_text() + "2.png,p0,\n")
    corpus = check_photos(gather([file], [], ColumnNames()))
    assert len(corpus.examples) == 3
    found = {kind: entry.split(": ")[0] for kind, (entry,) in corpus.notices.by_kind.items()}
    assert found == {
        "Skipped, missing photo": f"{file}, line 2",
        "Skipped, unreadable photo": f"{file}, line 3",
        "Skipped, empty caption": f"{file}, line 7",
    }


def test_two_data_sets_may_use_the_same_names(tmp_path):
    files = [write_data_set(tmp_path / name, 2) for name in "ab"]
    corpus = gather(files, [file.parent for file in files], ColumnNames())
    assert [each.path.parent.name for each in corpus.examples] == ["a", "a", "b", "b"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("ward/007.JPG", 1),
        ("WARD\\007.jpg", 1),
        ("C:\\photos\\ward\\007.jpg", 1),
        ("007", 1),
        ("7", 1),
        ("garden/007.jpg", 0),
        ("twin.jpg", 2),
    ],
)
def test_a_name_finds_its_photo_as_a_person_would(tmp_path, name, found):
    for each in ("ward/007.JPG", "ward/twin.jpg", "garden/twin.jpg"):
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).touch()
    assert len(PhotoIndex(tmp_path).find(name)) == found


@pytest.mark.parametrize("beside", [True, False], ids=["in its folder", "elsewhere"])
def test_a_second_file_leaves_flickr8ks_split_and_references_alone(tmp_path, beside):
    write_data_set(folder := tmp_path / "flickr", 40)
    official = {f"{n}.png": ("train", "dev", "test")[n % 3] for n in range(20)}
    (tokens := folder / "Flickr8k.token.txt").write_text(
        "".join(f"{name}#{n}\tofficial\n" for name in official for n in range(5))
    )
    for split in ("train", "dev", "test"):
        names = [name for name in official if official[name] == split]
        (folder / f"Flickr_8k.{split}Images.txt").write_text("\n".join(names))
    extra = (folder if beside else tmp_path) / "more.csv"
    extra.write_text("image,caption\n" + "".join(f"{n}.png,extra\n" for n in range(40)))
    corpus = check_photos(gather([extra, tokens], [folder], ColumnNames()))
    assert splits_of(corpus) == {f"{n}.png": "train" for n in range(40)} | official
    held = corpus.part("dev") + corpus.part("test")
    assert {text for each in held for text in each.references} == {"official"}


def test_a_train_only_file_is_never_held_out(tmp_path):
    own, extra = write_data_set(tmp_path, 40), tmp_path / "extra.csv"
    header, *rows = own.read_text().splitlines()
    own.write_text("\n".join([header, *rows[:20]]))
    extra.write_text("\n".join([header, *rows[20:]]))
    corpus = gather([own, extra], [], ColumnNames(), train_only="extra.csv")
    undivided = gather([own, extra], [], ColumnNames(), "none", train_only="extra.csv")
    for each in (corpus, with_dev(undivided, SeededSplit(seed=0)), *folds_of(corpus, 2, seed=0)):
        held = [e for e in each.examples if e.split != "train"]
        assert held and {e.rows[0].file for e in held} == {own}
