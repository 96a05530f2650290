import pytest

from swincap import Captioner
from swincap.bundles.reading import read_bundle
from tests.scenes import KINDS, scene, write_data_set
from tests.training.conftest import captions_of

TYPED = dict(
    zip(
        KINDS,
        [
            "An X-ray of a 4.5 cm nodule, grade II.",
            "A Boeing 737 (left) at gate B-12!",
            "Anna’s iPhone costs $1,299.99",
            "An Apple logo, 20% off: €15/kg.",
            "An apple at 37.5 °C; O'Brien's dog.",
            'Dog on a "wet" road. 80 km/h, 5 mL.',
        ],
        strict=True,
    )
)
JAPANESE = {"red": "赤い", "green": "緑色の", "blue": "青い", "left": "左", "right": "右"}


@pytest.fixture
def typed(tmp_path):
    return write_data_set(tmp_path / "typed", 100, lambda *kind: TYPED[kind])


def test_a_model_writes_back_what_it_was_taught_letter_for_letter(fit, typed):
    model = fit("--epochs", 50, "--max-length", 20, data=typed)
    assert captions_of(model) == [*TYPED.values()]
    assert "Changed" not in fit.last.err and "It worked." in fit.last.err
    result = Captioner.load(model).caption(scene(), num_captions=3)
    words = "An X-ray of a 4.5 cm nodule grade II".split()
    assert [result.caption[token.start : token.end] for token in result.tokens] == words
    assert [(token.text, len(token.attention)) for token in result.tokens] == [
        (w, 4) for w in words
    ]
    assert len({result.caption, *(each.caption for each in result.alternatives)}) == 3
    banned = Captioner.load(model, banned_words="ray, nodule grade").caption(scene()).caption
    assert "ray" not in banned and "nodule, grade" not in banned
    for length in (1, 2, 3):
        short = Captioner.load(model).caption(scene(), max_length=length, beam_size=10)
        assert 1 <= len(short.tokens) <= length


@pytest.mark.parametrize("flag", ["--no-as-typed", "--no-keep-numbers"])
def test_plain_words_report_what_they_lose(fit, typed, flag):
    assert read_bundle(fit("--steps", 1, flag, data=typed)).spelling is None
    counts = {"capitals lowered": 66, "punctuation removed": 80, "numbers removed": 80}
    for kind, least in counts.items():
        (line,) = (
            each for each in fit.last.err.splitlines() if each.startswith(f"Changed, {kind}")
        )
        assert int(line.split()[-1]) >= least - 10


def test_a_japanese_set_trains_and_gets_a_map_for_each_word(fit, tmp_path):
    def describe(colour, side):
        return f"{JAPANESE[colour]}ブロックが{JAPANESE[side]}にある。"

    data = write_data_set(tmp_path / "ja", 30, describe)
    model = fit("--epochs", 100, data=data)
    assert captions_of(model) == [describe(*kind) for kind in KINDS]
    result = Captioner.load(model).caption(scene())
    assert [each.text for each in result.tokens] == ["赤い", "ブロック", "が", "左", "に", "ある"]
    assert result.model.language == "ja" and all(each.attention for each in result.tokens)
    fit("--steps", 1, "--no-as-typed", data=data, out="plain")
    assert "whole clauses read as words" in fit.last.err
