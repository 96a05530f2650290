import math

import numpy as np
import pytest
import torch

from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import TagName
from swincap.captions.confidence import ConfidenceEstimator, WordErrors
from swincap.models.attention.reranking import Findings, Reranker, WordPredictors
from swincap.search.backtracking import Hypothesis
from swincap.text.languages.english import English
from swincap.text.vocabulary import Vocabulary
from training.built_in.confidence import fit_word_errors

TAGS = ["dog", "bed", "ball", "tennis racket"]
MENTIONS = Mentions([TagName(name=name) for name in TAGS])
WORDS = Vocabulary("a big close up of on with dog bed ball tennis racket".split())
SEEN = Findings(np.full(4, 0.9, np.float32), np.zeros(4, np.float32), 0.5)
PREDICTORS = WordPredictors(MENTIONS, WORDS, English())


def written(text):
    ids = WORDS.encode(text.split())
    return Hypothesis(ids, [0.5] * len(ids))


def errors_of(cost, **false):
    """Each word given is false with that chance, and the others never are."""
    bias = np.full(len(WORDS), -30, np.float32)
    bias[WORDS.encode(false)] = [math.log(p / (1 - p)) for p in false.values()]
    width = PREDICTORS(written("a"), SEEN)[0].shape[1]
    return WordErrors(np.zeros(width, np.float32), bias, cost)


def ranked(errors, *beams, findings=SEEN):
    found = Reranker(errors, MENTIONS, WORDS, English())([*map(written, beams)], findings)
    return [" ".join(WORDS.decode(each.words)) for each in found]


@pytest.mark.parametrize(
    ("cost", "kept"),
    [(0, "a big dog on a bed with a ball"), (3, "a big dog on a bed"), (20, "a big dog")],
)
def test_the_more_an_error_costs_the_sooner_a_caption_ends(cost, kept):
    assert ranked(errors_of(cost, bed=0.1, ball=0.08), "a big dog on a bed with a ball") == [kept]


def test_a_truer_beam_passes_a_likelier_one_and_no_sentence_comes_twice():
    beams = "a dog with a ball", "a dog on a ball", "a dog on a bed"
    assert ranked(errors_of(2, ball=0.9, bed=0.1), *beams) == ["a dog on a bed", "a dog"]


def test_fillers_and_a_long_name_say_no_more_than_one_word():
    beams = "a close up of a dog", "a tennis racket", "a big dog"
    assert ranked(errors_of(2, big=0.1), *beams)[0] == "a big dog"


def test_a_description_is_worth_a_greater_risk_than_a_longer_label():
    assert ranked(errors_of(2, bed=0.3), "a big dog on a bed") == ["a big dog on a bed"]
    assert ranked(errors_of(2, bed=0.3), "a dog on a bed") == ["a dog"]


def test_the_main_subject_is_worth_a_risk():
    errors, of_a_ball = errors_of(2, ball=0.3), SEEN._replace(beliefs=np.eye(4)[2])
    assert ranked(errors, "a dog with a ball") == ["a dog"]
    assert ranked(errors, "a dog with a ball", findings=of_a_ball) == ["a dog with a ball"]


def test_the_chance_of_a_sentence_is_that_no_word_is_false():
    reranker = Reranker(errors_of(2, dog=0.1, bed=0.5), MENTIONS, WORDS, English())
    assert reranker.chance(written("a dog on a bed"), SEEN) == pytest.approx(0.45, abs=1e-4)


def test_fitting_finds_how_often_a_word_is_false_and_what_an_unseen_tag_means():
    random, rows, words, is_false = np.random.default_rng(0), [], [], []
    rates = {("a dog", 0.9): 0.05, ("a bed", 0.9): 0.3, ("a dog", 0.1): 0.5}

    def read(text, confidence):
        return PREDICTORS(written(text), SEEN._replace(tags=np.full(4, confidence)))[0]

    for (text, confidence), rate in rates.items():
        rows += [read(text, confidence)] * 1000
        words += written(text).words * 1000
        is_false += [each for _ in range(1000) for each in (False, random.random() < rate)]
    errors = WordErrors(*fit_word_errors(np.concatenate(rows), words, is_false, len(WORDS)), 1)
    for (text, confidence), rate in rates.items():
        chance = errors.chances(read(text, confidence), written(text).words)[-1]
        assert chance == pytest.approx(1 - rate, abs=0.05)


def test_an_estimator_keeps_its_word_errors_in_its_tensors():
    errors = errors_of(1.5, dog=0.2)
    stored = ConfidenceEstimator(*torch.ones(5, 2), errors).tensors()
    read = ConfidenceEstimator.from_tensors(stored).word_errors
    assert read.cost == 1.5 and np.array_equal(read.bias, errors.bias)
