import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from swincap.text.bans import Bans
from swincap.text.languages import language_of
from swincap.text.spelling import Speller, is_word, learn_spelling
from swincap.text.vocabulary import Vocabulary
from training.data.words import cut

PIECES = "a An an DOG dog Dog X-ray 4.5 $ % ’s ß İ ǅ ^ ^a . , ( ) - '".split()
PIECES += "hoá 犬 が走る สุนัข \u0301 🐕 ½".split()
typed = st.lists(st.sampled_from([*PIECES, *" " * 9]) | st.text(max_size=4), max_size=14).map(
    "".join
)


def speller_of(captions, language="en", fold_articles=False):
    rules = language_of(language)
    return Speller(learn_spelling(map(cut, captions), rules), rules, fold_articles)


@settings(max_examples=500)
@given(typed, st.lists(typed, max_size=3), st.sampled_from(["en", "vi", "ja"]), st.booleans())
@example("An MRI of a European, vitamin A included.", [], "en", True)
def test_splitting_and_joining_any_caption_gives_it_back(caption, others, language, fold_articles):
    speller, caption = speller_of(others, language, fold_articles), caption.rstrip()
    tokens = speller.split(cut(caption))
    text, spans = speller.join(tokens)
    assert text == caption
    assert [text[start:end] for start, end in spans] == cut(caption).words
    assert len(spans) == sum(map(is_word, tokens))


def test_usual_spellings_need_no_marks_and_share_their_token():
    captions = ["An X-ray of a 4.5 cm nodule, grade II.", "Dog at 9 a.m. A dog."]
    speller = speller_of(captions, fold_articles=True)
    assert "|".join(speller.split(cut(captions[0]))) == "a|x-ray|of|a|4.5|cm|nodule|, |grade|ii|."
    assert "|".join(speller.split(cut("Dog, dog, DOG"))) == "dog|, |dog|, |dog|^DOG"


def test_marks_out_of_place_are_passed_over():
    tokens = ["^Cat", "dog", "^Cat", "!", ", ", "cat", ", "]
    assert speller_of([]).join(tokens) == ("Dog, cat,", [(0, 3), (5, 8)])


@pytest.mark.parametrize(
    "words", ["一只|黑色|的|狗|在|草地|上|奔跑", "赤い|車|と|Boeing", "สุนัข|วิ่ง|บน|สนาม|หญ้า"]
)
def test_scripts_with_no_spaces_are_cut_into_words(words):
    assert speller_of([]).split(cut(words.replace("|", "")))[:4] == words.lower().split("|")[:4]


@pytest.mark.parametrize(
    ("banned", "runs"),
    [
        ("ray", ["x-ray", "ray"]),
        ("X-ray machine", ["x-ray machine", "x ray machine"]),
        ("犬", ["子犬", "犬"]),
        ("子犬", ["子犬", "女子 犬"]),
    ],
)
def test_a_ban_holds_however_the_words_are_joined(banned, runs):
    vocabulary = Vocabulary(["x-ray", "x", "ray", "rays", "machine", "子犬", "女子", "犬", "^Ray"])
    found = Bans(banned, "en").sequences(vocabulary, fold_articles=False)
    assert {" ".join(vocabulary.decode(ids)) for ids in found} == set(runs)
