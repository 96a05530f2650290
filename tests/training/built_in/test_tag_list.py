from collections import Counter
from pathlib import Path

import pytest

from benchmarks.truthfulness import Objects, peaks_in
from training.built_in.sets import Photo
from training.built_in.settings import HERE
from training.built_in.tag_labels import tag_labels
from training.built_in.tag_list import entries, tag_names
from training.data.translations import read_translations


def test_there_are_over_a_thousand_tags_and_no_two_for_one_word_or_class():
    words = Counter(word for each in entries() for word in [each.name, *each.synonyms])
    classes = Counter(index for each in entries() for index in each.classes)
    assert len(entries()) > 1000 and len(classes) > 990
    assert max(words.values()) == max(classes.values()) == 1


def test_names_get_their_articles_and_the_plurals_that_people_write():
    names = {each.name: each for each in tag_names(entries(), ["buses stories puppies"] * 3)}
    assert [names[name].plural for name in ("school bus", "stork")] == ["school buses", None]
    assert names["dog"].synonyms == ["puppy", "puppies"]
    phrases = [names[name].phrase for name in ("owl", "jeans", "kitchen")]
    assert phrases == ["an owl", "jeans", None]


def test_the_benchmark_finds_objects_with_no_box_and_peaks_outside_one():
    box = (0.0, 0.0, 0.2, 0.2)
    found = Objects(["person", "dog", "hot dog"])("Two men with a hot dog.", {"person": [box]})
    assert list(found) == [(1, [box]), (5, [])]
    assert peaks_in([[1, 0], [0, 0]], [box]) and not peaks_in([[0, 1], [0, 0]], [box])


@pytest.mark.parametrize(
    ("language", "caption"),
    [
        ("de", "Ein Mann mit zwei Hunden."),
        ("es", "Un hombre con dos perros."),
        ("vi", "Một người và một con chó bên bàn tay."),
    ],
)
def test_each_language_has_every_tag_and_the_benchmark_reads_it(language, caption):
    translated = read_translations(HERE / f"translations/{language}.toml").tags
    assert translated.keys() == {each.name for each in entries()}
    objects = Objects(["person", "dog", "dining table"], language)
    assert [own for _, own in objects(caption, {"dog": [(0, 0, 1, 1)]})] == [[], [(0, 0, 1, 1)]]


def test_a_photo_shows_what_is_said_of_it_and_only_its_main_things_colour():
    photo, listed = Photo(Path("a.jpg"), "own", 0, keywords=["red", "beach"]), entries()
    photo.add("en", "own", "A baby in a red hat on a blue towel.")
    labels = tag_labels([photo], listed, tag_names(listed, []), {})
    shown = {listed[tag].name for tag in labels.shown[0].nonzero()}
    assert shown == {"baby", "child", "person", "hat", "towel", "beach", "red"}
