import pytest
import torch

from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import TagName
from tests.tagging import NAMES, tagger_of


def test_a_tag_gets_the_mean_of_what_each_classifier_gives_its_classes():
    shares = torch.tensor([0.5, 0.3, 0.2, 0.1, 0.9])
    tags, sizes = torch.tensor([0, 0, 3, 0, 1]), torch.tensor([3, 2])
    tagger = tagger_of(NAMES, torch.zeros(5, 2), bias=shares.log(), tag_of=tags, sizes=sizes)
    assert tagger(torch.zeros(1, 4, 2))[0].tolist() == pytest.approx([0.45, 0.45, 0], abs=1e-3)


def test_a_probe_finds_a_thing_beside_the_subject_and_a_map_shows_where():
    probe = {"probes": torch.tensor([[0.0, 20, 0]]), "probed": torch.tensor([1])}
    tagger = tagger_of(NAMES, 8 * torch.eye(3), **probe)
    features = torch.eye(3)[[0, 0, 0, 1]]
    assert (tagger(features[None])[0] > 0.7).tolist() == [True, True, False]
    maps = tagger.locate(features, tagger.shares(features[None])[0], [0, 1])
    torch.testing.assert_close(
        maps, torch.tensor([[10, 9, 9, 5], [1, 2, 2, 6]]) / torch.tensor([[33], [11]])
    )


@pytest.mark.parametrize(
    ("sentence", "found"),
    [
        ("a hot dog", {0: 2}),
        ("two dogs and a puppy", {1: 1}),
        ("an orange dog", {1: 2}),
        ("an orange on a plate", {2: 1}),
    ],
)
def test_mentions_take_the_longest_name(sentence, found):
    dog = TagName(name="dog", plural="dogs", synonyms=["puppy"])
    assert (
        Mentions([TagName(name="hot dog"), dog, TagName(name="orange")])(sentence.split()) == found
    )


def test_a_cell_probe_takes_the_place_of_its_tags_own_map():
    taught = {"cell_probes": torch.tensor([[0.0, 0, 1]]), "cell_probed": torch.tensor([0])}
    tagger, features = tagger_of(NAMES, torch.eye(3), **taught), torch.eye(4, 3)
    maps = tagger.locate(features, tagger.shares(features[None])[0], [0, 1])
    assert maps.argmax(1).tolist() == [2, 1]
