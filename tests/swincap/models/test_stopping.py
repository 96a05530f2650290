import pytest
import torch

from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import TagName
from swincap.models.attention.stopping import Stopping
from swincap.search.backtracking import Hypothesis
from swincap.text.languages import language_of
from swincap.text.vocabulary import Vocabulary

TAGS = {"dog": 0.9, "bed": 0.9, "ball": 0.1, "black": 0.01, "Hund": 0.9, "Gras": 0.1}


@pytest.mark.parametrize(
    ("language", "written", "kept"),
    [
        ("en", "a dog on? a black bed", "a dog on a black bed"),
        ("en", "a dog on a bed with a ball", "a dog on a bed"),
        ("en", "a big dog hiding? under a bed", "a big dog"),
        ("en", "a dog hiding? under a bed", "a dog hiding under a bed"),
        ("en", "a dog with a ball? on a bed", "a dog"),
        ("en", "a black and white? dog bed?", "a black and white dog bed"),
        ("en", "a ball of wool?", "a ball of wool"),
        ("de", "ein hund liegt? im gras .", "ein hund ."),
    ],
)
def test_a_caption_ends_before_its_first_guess_and_is_still_whole(language, written, kept):
    """A word with a question mark is an unlikely one."""
    words = written.replace("?", "").split()
    vocabulary, chances = Vocabulary(words), [0.1 if "?" in w else 0.9 for w in written.split()]
    mentions = Mentions([TagName(name=name) for name in TAGS])
    stopping = Stopping(mentions, vocabulary, language_of(language), 0.2)
    hypothesis = Hypothesis(vocabulary.encode(words), chances)
    places = stopping.places_to_keep(hypothesis, torch.tensor([*TAGS.values()]))
    assert " ".join(words[place] for place in places) == kept
