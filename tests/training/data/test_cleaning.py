import csv
import json
from collections import Counter
from pathlib import Path

import pytest

from swincap.text.languages import language_of
from swincap.text.spelling import Speller
from swincap.text.tokens import tokenize
from tests.conftest import run_trainer, shared
from training.data.cleaning import clean
from training.data.notices import Notices
from training.data.readers import read_captions
from training.data.readers.rows import ColumnNames, Row
from training.data.tokenizing import typed_tokens
from training.recipe import Recipe

CORPUS = {
    "en": ["A dog runs in the snow", "The dog is too far off to see"] * 12,
    "vi": ["Một cầu thủ đang đá bóng trên sân"] * 12,
}


def cleaned(texts, language, corpus):
    rows = [Row("a.jpg", text, Path("file"), "line 1") for text in [*texts, *corpus]]
    words = clean(rows, language, Notices(), keep_numbers=False, drop_foreign=True)
    return [" ".join(each) for each in words[: len(texts)]]


@pytest.mark.parametrize(
    ("language", "typed", "expected"),
    [
        ("en", "A dooog runs inthe snow!", "a dog runs in the snow"),
        ("en", "The dog is too far offf", "the dog is too far off"),
        ("en", "Dessert at the inn, by Henry III", "dessert at the inn by henry iii"),
        ("en", "Một cầu thủ đang đá bóng trên sân", ""),
        ("vi", "Một cầu_thủ đangđá bónggg.", "một cầu thủ đang đá bóng"),
        ("vi", "Cầu thủ chơi tennis với 2 cái xoong", "cầu thủ chơi tennis với cái xoong"),
        ("vi", "A man is playing football on the field", ""),
    ],
)
def test_faults_are_repaired_and_correct_text_is_left(language, typed, expected):
    assert cleaned([typed], language, CORPUS[language]) == [expected]


def test_every_row_of_the_vietnamese_table_holds():
    lines = shared("inputs/captions/vietnamese-cleaning.tsv").read_text("utf-8").splitlines()
    _, *rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    corpus = read_captions(shared("data/uit-viic/captions.json"), ColumnNames())
    result = cleaned([row[1] for row in rows], "vi", [row.caption for row in corpus])
    assert result == [row[2] for row in rows]


@pytest.mark.parametrize(
    ("file", "language"), [("flickr8k/Flickr8k.token.txt", "en"), ("uit-viic/captions.json", "vi")]
)
def test_cleaning_alters_under_half_a_percent_of_real_words(file, language):
    texts = [row.caption for row in read_captions(shared(f"data/{file}"), ColumnNames())]
    before = [Counter(tokenize(text, language, keep_numbers=False)) for text in texts]
    after = [Counter(text.split()) for text in cleaned(texts, language, [])]
    altered = sum((old - new).total() for old, new in zip(before, after, strict=True))
    assert altered / sum(each.total() for each in before) < 0.005


def test_the_command_reports_each_change_with_its_line(tmp_path):
    texts = ["Có 2 quả bónggg", "", "M?t c?u th?", "A man is playing football", *CORPUS["vi"]]
    file = tmp_path / "captions.csv"
    file.write_text("image,caption\n" + "".join(f"a.jpg,{text}\n" for text in texts), "utf-8")
    done = run_trainer("clean", file, "--language", "vi", "--keep-numbers")
    assert json.loads(done.out.splitlines()[0]) == {"image": "a.jpg", "caption": "có 2 quả bóng"}
    for report in ("line 2: bónggg -> bóng", "line 3: a.jpg", "saved as ?", "line 5: A man"):
        assert report in done.err
    assert "football" not in done.out
    assert "football" in run_trainer("clean", file).out


def test_captions_as_typed_are_repaired_only_on_evidence_and_each_change_is_counted():
    kept = ["Ein Hund rennt."] * 3 + ["n/a", "pH 7", "mg pro Tag"]
    typed = [*kept, "ein hund rennt", "ein HUND rennt", "Ein <b>Hund</b>  rennt ."]
    rows = [Row("a.jpg", text, Path("a.csv"), "line 1") for text in typed]
    tokens, spelling = typed_tokens(rows, Recipe(), "de", notices := Notices(), None)
    speller = Speller(spelling, language_of("de"))
    written = [speller.join(each)[0] for each in tokens]
    assert written == [*kept, "Ein Hund rennt.", "Ein HUND rennt.", "Ein Hund rennt."]
    counts = {kind.split(", ")[1]: len(each) for kind, each in notices.by_kind.items()}
    assert counts == {"capitals": 2, "HTML removed": 1, "extra spaces removed": 1, "spacing": 1}
