from pathlib import Path

from training.data.corpus import Example
from training.data.readers.rows import Row
from training.evaluation.mistakes import confusions, is_formulaic


def photos(*captions):
    return [
        Example(Path(f"{n}.jpg"), [Row(f"{n}.jpg", text, Path("c.csv"), "")], "test", str(n))
        for n, text in enumerate(captions)
    ]


def test_each_wrong_word_is_a_confusion_and_the_commonest_comes_first():
    truth = photos("Black dress.", "Black hat.", "Red wool hat.", "Red hat.")
    found = confusions(["Blue skirt.", "Blue hat.", "Red hat.", "red hat"], truth, "en")
    assert [(str(each), len(each.photos)) for each in found] == [
        ('"blue" for "black"', 2),
        ('"skirt" for "dress"', 1),
        ('"wool" left out', 1),
    ]


def test_captions_follow_a_pattern_if_they_repeat_or_have_few_words():
    prose = ["A dog runs on the beach.", "Two girls share an ice cream.", "A man mends his bike."]
    assert not is_formulaic(photos(*prose), "en")
    assert is_formulaic(photos(*prose, *prose), "en")
    assert is_formulaic(photos("Red hat.", "Blue hat.", "Red dress.", "Blue dress."), "en")
