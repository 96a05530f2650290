from pathlib import Path

import pytest

from training.data.corpus import Example
from training.data.notices import Notices
from training.data.readers.rows import Row
from training.data.samples import dangling_words, prepare_samples
from training.errors import DataError
from training.recipe import Recipe


def samples_of(files, language="en", **settings):
    """`files` has each file's captions, one for each photo."""
    examples = [
        Example(Path(f"{name}{n}"), [Row(f"{name}{n}", text, Path(name), "")], "train", "")
        for name, texts in files.items()
        for n, text in enumerate(texts)
    ]
    recipe = Recipe(**{"clean": False, "min_count": 1} | settings)
    return prepare_samples(examples, recipe, language, [], Notices())[:2]


@pytest.mark.parametrize(
    ("language", "captions", "dangling"),
    [
        ("en", ["a pink clock tower with a dog", "a dog looks on"], {"a", "with"}),
        ("vi", ["một ông già và một con chó"], {"một", "và"}),
        ("de", ["ein hund", "ein ball", *[f"ein {'x' * n} hund" for n in range(1, 99)]], {"ein"}),
    ],
)
def test_only_function_words_dangle(language, captions, dangling):
    samples, vocabulary = samples_of({"a.csv": captions * 150}, language)
    assert set(dangling_words(samples, vocabulary, language, ["clock"])) == dangling


def test_repeat_counts_a_files_photos_and_words_several_times():
    samples, vocabulary = samples_of(
        {"a.csv": ["cat"], "b.csv": ["dog"]}, repeat="b.csv=3", min_count=3
    )
    assert [each.example.path.name for each in samples] == ["a.csv0"] + ["b.csv0"] * 3
    assert vocabulary.words == ["dog"]


def test_a_file_can_have_a_weight_and_a_style():
    samples, _ = samples_of(
        {"a.csv": ["cat"], "b.csv": ["dog"]}, weight="b.csv=0.3", other_style="a.csv"
    )
    assert [each.targets[0][1:] for each in samples] == [(1, 1), (0.3, 0)]


@pytest.mark.parametrize(
    "setting", [{"repeat": "c.csv=2"}, {"weight": "c.csv=2"}, {"other_style": "c.csv"}]
)
def test_a_setting_that_names_no_file_is_refused(setting):
    with pytest.raises(DataError, match=r"names c\.csv"):
        samples_of({"a.csv": ["cat"]}, **setting)


def test_a_sentence_joins_the_photo_that_it_fits_or_none(tmp_path):
    (file := tmp_path / "s.txt").write_text("A brown dog sleeps.\n\nThe red bus stops.\nA piano.\n")
    samples, vocabulary = samples_of({"a.csv": ["a red bus", "a brown dog"]}, sentences=file)
    paired = [
        [" ".join(vocabulary.decode(t.words)) for t in each.targets if t.style] for each in samples
    ]
    assert paired == [["the red bus stops ."], ["a brown dog sleeps ."]]
