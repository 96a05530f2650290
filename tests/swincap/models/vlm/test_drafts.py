"""The rules of a caption, against a model whose wishes are scripted."""

import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from swincap.models.vlm.drafts import OneSentence, Reply
from swincap.models.vlm.tokenizer import ChatTokenizer
from swincap.text.bans import Bans
from swincap.text.languages.english import English
from tests.tiny_vlm import new_tokenizer

WORDS = (
    "A An In a the this image dog red Ford truck sign shirt with that says word on in near and of "
    "sofa lawn big old baseball bat man holds cup tea TV Christmas tree is number"
)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    new_tokenizer([f" {WORDS}"]).save(str(file := tmp_path_factory.mktemp("t") / "tokenizer.json"))
    return ChatTokenizer(file)


def written(tokenizer, steps, banned="", max_length=30):
    first_words = [tokenizer.encode(each)[0] for each in (" A", " An")]
    draft = OneSentence(tokenizer, Bans(banned, "en"), max_length, {}, first_words)
    for logits in steps:
        if not draft.extend(logits):
            return draft.sentence(with_maps=False)
    raise AssertionError("it never ended")


def wishes(tokenizer, script):
    """A step a word. After a bar comes the second choice, which has a tenth of the probability."""
    for step in script.split():
        logits = torch.full((600,), -20.0)
        for piece, logit in zip(step.split("|"), (0, -2.2), strict=False):
            logits[tokenizer.encode(piece if piece in '.,"' else f" {piece}")] = logit
        yield logits


@pytest.mark.parametrize(
    ("script", "caption"),
    [
        ("A red dog . A", "A red dog."),
        ("In|An old dog .", "An old dog."),
        ("A red sign on|. a lawn that|. says", "A red sign on a lawn."),
        ("A man in a shirt with|. the word", "A man in a shirt."),
        ('A red sign with "', "A red sign."),
        ("A red dog in this image", "A red dog."),
        ("A man in|. a red number", "A man."),
        ("A number of old dog .", "A number of old dog."),
        ("A Ford|red truck .", "A red truck."),
        ("A TV near a Christmas tree .", "A TV near a Christmas tree."),
        ("A dog on a .|sofa .", "A dog on a sofa."),
        ("A big old dog on a red sofa near|. a truck .", "A big old dog on a red sofa."),
        ("A big old man holds a red baseball bat|. .", "A big old man holds a red baseball bat."),
        ("A man with|. a cup of tea , a cup of tea , a cup of", "A man."),
    ],
)
def test_a_caption_is_one_sentence_about_the_subject(tokenizer, script, caption):
    assert written(tokenizer, wishes(tokenizer, script)).text == caption


def test_one_that_runs_on_goes_back_to_where_it_could_end(tokenizer):
    steps = wishes(tokenizer, "A dog on|. a sofa near|. a big old truck .")
    assert written(tokenizer, steps, max_length=8).text == "A dog on a sofa."
    assert written(tokenizer, wishes(tokenizer, "A is on a sofa"), max_length=3).text == "A."


@pytest.mark.parametrize(
    ("lines", "reply"),
    [(None, '" big dog"'), (["A BIG", "truck"], '" big truck"'), ([], "red big dog sign")],
)
def test_a_reply_quotes_only_what_was_read(tokenizer, lines, reply):
    draft = Reply(tokenizer, Bans("", "en"), 30, {}, lines)
    for logits in wishes(tokenizer, '"|red big dog|truck "|sign'):
        draft.extend(logits)
    assert draft.text == reply


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32), max_length=st.integers(1, 12))
def test_whatever_the_model_wants_the_rules_hold(tokenizer, seed, max_length):
    generator, words = torch.Generator().manual_seed(seed), tokenizer.encode(f" {WORDS}.,")
    steps = torch.randn(60, 600, generator=generator)
    steps[:, words] += 2
    sentence = written(tokenizer, steps, "dog, a red", max_length)
    assert re.fullmatch(r"An?\b[^.\"]*\.", sentence.text), sentence.text
    assert 1 <= len(sentence.spans) == len(sentence.probabilities) <= max_length
    assert not Bans("dog, a red", "en").forbid(sentence.text)
    *others, last = sentence.text[:-1].lower().split()
    assert last not in English.function_words or not others
