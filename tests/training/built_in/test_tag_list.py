from collections import Counter

from benchmarks.truthfulness import Objects, peaks_in
from training.built_in.tag_list import entries
from training.built_in.taggers import tag_names


def test_there_are_over_a_thousand_tags_and_no_two_for_one_word_or_class():
    words = Counter(word for each in entries() for word in [each.name, *each.synonyms])
    classes = Counter(index for each in entries() for index in each.classes)
    assert len(entries()) > 1000 and len(classes) > 990
    assert max(words.values()) == max(classes.values()) == 1


def test_names_get_their_articles_and_the_plurals_that_people_write():
    names = {each.name: each for each in tag_names(["buses stories puppies"] * 3)}
    assert [names[name].plural for name in ("school bus", "stork")] == ["school buses", None]
    assert names["dog"].synonyms == ["puppy", "puppies"]
    phrases = [names[name].phrase for name in ("owl", "jeans", "kitchen")]
    assert phrases == ["an owl", "jeans", None]


def test_the_benchmark_finds_objects_with_no_box_and_peaks_outside_one():
    box = (0.0, 0.0, 0.2, 0.2)
    found = Objects(["person", "dog", "hot dog"])("Two men with a hot dog.", {"person": [box]})
    assert list(found) == [(1, [box]), (5, [])]
    assert peaks_in([[1, 0], [0, 0]], [box]) and not peaks_in([[0, 1], [0, 0]], [box])
