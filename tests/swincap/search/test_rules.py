import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from swincap.search.beam import beam_search
from swincap.search.rules import Rules
from swincap.specs import SearchSpec
from tests.decoders import FIRST_WORD, SMALL, quick, random_model, seeds, shapes, unigram_decoder

A, B, C = range(FIRST_WORD, FIRST_WORD + 3)
pytestmark = pytest.mark.usefixtures("no_gradients")


def greedy(probabilities, max_length=3, **rules):
    decoder, spec = (
        unigram_decoder(*probabilities),
        SearchSpec(beam_size=1, max_length=max_length, no_repeat=1),
    )
    rules = Rules(decoder.vocabulary_size, torch.device("cpu"), **rules)
    return beam_search([decoder], torch.zeros(1, 4, 10), spec, rules)[0].hypotheses[0]


@pytest.mark.parametrize(
    ("banned", "words", "probabilities"),
    [
        ([], [A, B, C], [0.4, 0.3, 0.2]),
        ([[A]], [B, C], [0.3, 0.2]),
        ([[A, B]], [A, C, B], [0.4, 0.2, 0.3]),
        ([[A, B, C]], [A, B], [0.4, 0.3]),
        ([[B, A]], [A, B, C], [0.4, 0.3, 0.2]),
    ],
)
def test_a_ban_takes_out_its_phrase_and_nothing_else(banned, words, probabilities):
    assert greedy([0.1, 0.4, 0.3, 0.2], banned=banned) == (words, pytest.approx(probabilities))


@pytest.mark.parametrize(
    ("dangling", "max_length", "words"),
    [([], 3, [A]), ([A], 3, [A, B]), ([A, B], 3, [A, B, C]), ([A], 1, [B])],
)
def test_a_sentence_does_not_end_on_a_dangling_word(dangling, max_length, words):
    assert greedy([0.4, 0.3, 0.2, 0.1], max_length, dangling=dangling).words == words


@quick
@given(shapes, seeds, st.integers(2, 3))
def test_no_sentence_repeats_dangles_or_says_what_is_banned(shape, seed, length):
    decoder, features = random_model(shape, seed)
    a, b, c, d = range(FIRST_WORD, FIRST_WORD + 4)
    rules = Rules(FIRST_WORD + 9, features.device, banned=[[a], [b, c]], dangling=[d])
    spec = SearchSpec(max_length=7, no_repeat=length, length_penalty=2)
    for words, _ in beam_search([decoder], features, spec, rules)[0].hypotheses:
        phrases = list(zip(*(words[n:] for n in range(length)), strict=False))
        assert len(set(phrases)) == len(phrases)
        assert a not in words and (b, c) not in itertools.pairwise(words) and words[-1] != d


def test_there_is_a_way_out_when_every_word_is_blocked():
    decoder, features = random_model(SMALL, seed=3, words=1)
    rules = Rules(FIRST_WORD + 1, features.device, dangling=[FIRST_WORD])
    (found,) = beam_search([decoder], features, SearchSpec(no_repeat=1), rules)
    assert found.hypotheses[0].words == [FIRST_WORD]


@pytest.mark.parametrize(
    ("man", "woman", "banned", "word"),
    [(0.5, 0.3, [], C), (0.7, 0.1, [], A), (0.1, 0.7, [], B), (0.5, 0.3, [[C]], A)],
)
def test_person_stands_in_for_a_guess_between_man_and_woman(man, woman, banned, word):
    decoder = unigram_decoder(0.15, man, woman, 0.05)
    rules = Rules(decoder.vocabulary_size, torch.device("cpu"), banned=banned, gendered=[[A, B, C]])
    spec = SearchSpec(max_length=1, gender_certainty=0.8)
    assert beam_search([decoder], torch.zeros(1, 4, 10), spec, rules)[0].hypotheses[0].words == [
        word
    ]


@pytest.mark.parametrize(
    ("things", "words"), [([], [A, A, A]), ([[A, A]], [A, B, B]), ([[B, A]], [A])]
)
def test_a_thing_is_named_once(things, words):
    decoder, spec = unigram_decoder(0.01, 0.6, 0.39), SearchSpec(beam_size=1, max_length=3)
    rules = Rules(decoder.vocabulary_size, torch.device("cpu"), things=things)
    assert (
        beam_search([decoder], torch.zeros(1, 4, 10), spec, rules)[0].hypotheses[0].words == words
    )


@pytest.mark.parametrize(
    ("red", "blue", "values", "word"),
    [(0.45, 0.35, [[A], [B]], C), (0.6, 0.2, [[A], [B]], A), (0.45, 0.35, [[A, B]], A)],
)
def test_a_colour_is_left_out_unless_it_is_much_the_likeliest(red, blue, values, word):
    decoder = unigram_decoder(0.15, red, blue, 0.05)
    rules = Rules(decoder.vocabulary_size, torch.device("cpu"), attributes=[values, [[C]]])
    spec = SearchSpec(max_length=1, attribute_certainty=0.7)
    (found,) = beam_search([decoder], torch.zeros(1, 4, 10), spec, rules)
    assert found.hypotheses[0].words == [word]
