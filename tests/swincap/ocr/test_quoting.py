import pytest

from swincap.ocr.lines import UNREADABLE
from swincap.ocr.quoting import main_text
from tests.swincap.ocr.pages import line


def quoted(*lines, forbid=lambda text: False):
    return " ".join(each.text for each in main_text(lines, 800, 600, forbid))


def test_the_title_is_chosen_over_a_menu_a_larger_icon_and_small_print():
    title = line("← Edit profile", 200, 100, 40)
    lines = [
        line("File Edit View Help", 0, 0, 40),
        line("3", 20, 60, 120),
        title,
        line("Your name is shown to everyone", 200, 300),
    ]
    (chosen,) = main_text(lines, 800, 600, lambda text: False)
    assert (chosen.text, chosen.box) == ("Edit profile", title.box)


def test_of_two_alike_the_higher_is_chosen():
    assert quoted(line("Lower words", 300, 500), line("Upper words", 300, 50)) == "Upper words"


def test_a_wrapped_sentence_is_quoted_whole_and_a_heading_alone():
    wrapped = line("When the build is", 0, 0, 40), line("green at last", 0, 44, 40)
    assert quoted(*wrapped) == "When the build is green at last"
    assert quoted(line("Big sale", 0, 0, 40), line("Ends on Friday", 0, 44, 30)) == "Big sale"


def test_a_long_passage_is_cut_at_the_end_of_a_sentence_or_not_quoted():
    rest = [line("and so it goes on and on", 0, top) for top in range(22, 220, 22)]
    assert quoted(line("it began on a Monday.", 0, 0), *rest) == "it began on a Monday."
    assert quoted(*rest) == ""


@pytest.mark.parametrize("text", ["3", "OK", "12:45", "口", "x = y[0]", f"{UNREADABLE} Google"])
def test_a_scrap_is_never_quoted(text):
    assert quoted(line(text, 0, 0, 60)) == ""


@pytest.mark.parametrize("text", ["Chỉnh sửa hồ sơ", "¿Dónde está?", "编辑个人资料", "50% off"])
def test_other_languages_and_signs_are_quoted_unchanged(text):
    assert quoted(line(text, 0, 0)) == text


def test_an_unsure_title_is_not_quoted_nor_small_print_in_its_place():
    assert quoted(line("Smudged title", 0, 0, 60, 0.9), line("All rights reserved", 0, 550)) == ""


def test_a_forbidden_phrase_is_caught_across_lines():
    lines = line("the secret", 0, 0, 40), line("plan revealed", 0, 44, 40)
    other = line("Read all about it", 0, 200, 40)
    assert quoted(*lines, other) == "the secret plan revealed"
    assert quoted(*lines, other, forbid=lambda text: "secret plan" in text) == other.text


def test_a_receipt_is_quoted_by_its_shop_and_not_by_its_totals():
    texts = ["Corner Bakery", "No. 12, Mill Road", "Tel: 0123 456", *["1 x 2.50"] * 20]
    lines = [line(text, 40, 20 + 24 * row) for row, text in enumerate(texts)]
    lines += [line("Total sales including tax", 40, 700, 26), line("Rounding", 40, 730, 26)]
    assert [each.text for each in main_text(lines, 400, 900, lambda _: False)] == ["Corner Bakery"]
