import pytest
import torch

from swincap.captions.tagging import Tagging
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.tags.mentions import Mentions
from swincap.tags.tagger import TagName
from swincap.text.bans import Bans
from swincap.text.vocabulary import Vocabulary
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
    maps = tagger.locate(features, torch.tensor([0, 1]))
    torch.testing.assert_close(
        maps, torch.tensor([[10, 9, 9, 5], [1, 2, 2, 6]]) / torch.tensor([[33], [11]])
    )


def test_only_a_probed_thing_that_no_tag_vouches_for_is_doubted():
    names = [TagName(name=name, phrase=name) for name in ("table", "pool table", "cat", "harp")]
    tagger = tagger_of(names, torch.eye(4), probes=torch.zeros(2, 4), probed=torch.tensor([0, 2]))
    tagging = Tagging(tagger, Vocabulary(["table", "cat", "harp", "on"]), Bans("", "en"))
    doubts = tagging.doubts(torch.tensor([[0.01, 0.9, 0.01, 0.01]]))[0, -4:]
    assert (doubts > 0).tolist() == [False, True, False, False]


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
    maps = tagger_of(NAMES, torch.eye(3), **taught).locate(torch.eye(4, 3), torch.tensor([0, 1]))
    assert maps.argmax(1).tolist() == [2, 1]


@pytest.mark.parametrize(("last", "ocean", "kept"), [(0.05, 0.1, 2), (0.5, 0.1, 6), (0.05, 0.9, 6)])
def test_a_sentence_that_ends_on_a_guess_is_cut(last, ocean, kept):
    vocabulary = Vocabulary(words := "an avocado floating in the ocean".split())
    found = SearchResult(
        [Hypothesis(vocabulary.encode(words), [0.9] * 5 + [last])], torch.ones(6, 4)
    )
    tagging = Tagging(tagger_of(NAMES, torch.eye(3)), vocabulary, Bans("", "en"))
    cut = tagging.tidied(found, torch.tensor([0, 0.9, ocean]))
    assert vocabulary.decode(cut.hypotheses[0].words) == words[:kept] and len(cut.attention) == kept


@pytest.mark.parametrize(
    ("written", "tidy"), [("a meat on a plate", "meat on a plate"), ("a meat pie", "a meat pie")]
)
def test_an_uncountable_thing_loses_its_article(written, tidy):
    vocabulary, names = Vocabulary(words := written.split()), [TagName(name="meat", phrase="meat")]
    found = SearchResult([Hypothesis(vocabulary.encode(words), [0.9] * len(words))])
    (best,) = (
        Tagging(tagger_of(names, torch.eye(1)), vocabulary, Bans("", "en"))
        .tidied(found, torch.ones(1))
        .hypotheses
    )
    assert vocabulary.decode(best.words) == tidy.split()
