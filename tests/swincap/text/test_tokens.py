import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swincap.text.languages import language_of
from swincap.text.languages.vietnamese import is_syllable, respell
from swincap.text.tokens import compose, tokenize
from swincap.text.vocabulary import UNKNOWN, Vocabulary


@pytest.mark.parametrize(
    ("language", "typed", "words"),
    [
        ("en", "A dog 's ball, T-shirt; it’s 2 big!", "a dog's ball t shirt it's big"),
        ("en", "An N95 mask", "an n95 mask"),
        ("fr", "L'homme à côté", "l'homme à côté"),
        ("hi", "कुत्ता दौड़ रहा है।", "कुत्ता दौड़ रहा है"),
        ("tr", "İki köpek", "iki köpek"),
        ("is", "Maður", "maður"),
        ("vi", unicodedata.normalize("NFD", "Cầu_thủ khoẻ"), "cầu thủ khỏe"),
        ("vi-VN", "Ðoàn", "đoàn"),
    ],
)
def test_words_are_lower_case_nfc_without_punctuation(language, typed, words):
    assert (
        tokenize(typed, language, keep_numbers=False) == unicodedata.normalize("NFC", words).split()
    )


def test_numbers_can_be_kept_whole():
    assert (
        tokenize("2 pills, 3.5 mg at 6:10.", "en", keep_numbers=True)
        == "2 pills 3.5 mg at 6:10".split()
    )


@pytest.mark.parametrize(
    ("typed", "spelt"),
    [
        *[("hoá", "hóa"), ("thuỷ", "thủy"), ("hòang", "hoàng"), ("qúy", "quý"), ("gìa", "già")],
        *[("cuả", "của"), ("ngừơi", "người"), ("ngòai", "ngoài"), ("tíên", "tiến")],
        *[(word, word) for word in "gì gìn giếng quả quốc khuỷu thuở rượu xoong café".split()],
    ],
)
def test_a_tone_mark_has_one_place(typed, spelt):
    assert respell(typed) == spelt


def test_vietnamese_spelling_rules():
    assert all(map(is_syllable, "nghiêng khuya xoong ếch yêu quýt ở".split()))
    assert not any(map(is_syllable, "tennis ôngg cầuthủ hàt cat wifi".split()))


@given(st.text(min_size=1))
def test_each_span_holds_its_word(text):
    words = tokenize(f"{text} end", "en", keep_numbers=True)
    sentence, spans = compose(words)
    assert [sentence[start:end] for start, end in spans[1:]] == words[1:]
    assert sentence[slice(*spans[0])] == sentence.removesuffix(".").split(" ")[0]


def test_an_unknown_word_has_the_unknown_id():
    assert Vocabulary(["a", "dog"]).encode(["dog", "cat", "<end>"]) == [5, UNKNOWN, UNKNOWN]


def test_markup_from_a_web_page_is_not_words():
    pasted = '<B>Fish</B>&nbsp;&amp; <a href="x">chips</a><br/>caf&eacute;&notes <on a plate>'
    words = ["fish", "chips", "café", "notes", "on", "a", "plate"]
    assert tokenize(pasted, "en", keep_numbers=False) == words


@pytest.mark.parametrize(
    "phrase",
    "an accordion,a unicycle,an umbrella,a ukulele,an hourglass,a horse,an x ray,a usb stick".split(
        ","
    ),
)
def test_a_folded_article_comes_back(phrase):
    english = language_of("en")
    folded = english.fold_articles(phrase.split())
    assert folded[0] == "a" and english.unfold_articles(folded) == phrase.split()
