"""Find the Vietnamese words that the recognizer spoiled, and read them again or mark them.

The recognizer lacks most Vietnamese vowels. It drops them or writes others, and is sure of the
result: "Việt" comes back as "Vit". What gives such a word away is its shape, which is that of a
syllable, and that the picture shows more accents on it than the reading has.
"""

import functools
import logging
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from swincap.ocr.boxes import LINE_HEIGHT, Corners, cut_out, line_width
from swincap.ocr.lines import UNREADABLE, Word
from swincap.ocr.tesseract import read_vietnamese, reads_vietnamese
from swincap.text.languages.vietnamese import is_syllable

_ONSET, _ENDING = "ngh|ng|nh|ch|gh|kh|ph|th|tr|[bcdghklmnpqrstvx]", "ch|ng|nh|[cmnpt]"
_SYLLABLE_SHAPE = re.compile(f"({_ONSET})?[aeiouy]{{0,3}}({_ENDING})?")
_LETTERS = re.compile(r"[^\W\d_]+")
_OWN_LETTERS = re.compile("[đơưồạ]")  # in a syllable, these are of no other language
_PRICE = re.compile(r"\dđ\W*$")
_PLAIN_GRAVE = re.compile("(?<![aiouyơư])[àìù](?![aiouy])")
_DETACHED = re.compile("[\u0300-\u030c\u0323!?¡¿%]|[ij](?![\u0300-\u030c])")  # in NFD
_MARGIN = 0.12  # of a line's height: its box may cut through the accents
_SURE_ACCENT = 0.9
_SURE_TONE = 0.99
_SURE_WORD = 0.75  # by Tesseract's own confidence
_log = logging.getLogger(__name__)


class _Doubts(NamedTuple):
    ink: Image.Image
    spoiled: list[bool]  # for each word: the picture does not bear its accents out
    is_vietnamese: bool


def with_vietnamese(
    picture: Image.Image, boxes: Sequence[Corners], lines: Sequence[list[Word]]
) -> list[list[Word]]:
    """Each line's words, with those in doubt read by Tesseract, or else made `UNREADABLE`."""
    seen = sum(_has_own_letters(word) for words in lines for word in words) > 1
    doubts = {
        index: found
        for index, (box, words) in enumerate(zip(boxes, lines, strict=True))
        if (found := _doubts(picture, box, words, among_vietnamese=seen))
    }
    mended = list(lines)
    again = read_vietnamese([each.ink for each in doubts.values()])
    for (index, found), others in zip(doubts.items(), again, strict=True):
        is_plain = bool(others) and all(each.text.isascii() for each in others)
        mended[index] = [
            _settled(word, others, is_suspect=found.is_vietnamese or (spoiled and not is_plain))
            for word, spoiled in zip(lines[index], found.spoiled, strict=True)
        ]
        if found.is_vietnamese and not reads_vietnamese():
            _ask_for_tesseract()
    return mended


def _doubts(
    picture: Image.Image, box: Corners, words: list[Word], *, among_vietnamese: bool
) -> _Doubts | None:
    shaped = [_may_be_syllable(word) for word in words]
    if not any(shaped):
        return None
    ink = _dark_on_white(cut_out(picture, box, _MARGIN))
    accents = _accents_in(ink)
    marked = [_is_spoiled(word, accents) for word in words]
    spoiled = [fits and is_marked for fits, is_marked in zip(shaped, marked, strict=True)]
    mostly = 3 * sum(shaped) >= 2 * sum(bool(_LETTERS.search(word.text)) for word in words)
    accented = sum(not word.text.isascii() for word in words)
    is_vietnamese = (
        any(map(_has_own_letters, words))
        or (mostly and (among_vietnamese or any(spoiled)))
        or (all(shaped) and len(words) > 2 and accented > 1)
    )
    if not is_vietnamese and not among_vietnamese and marked != spoiled:
        return None  # words of other shapes have marks too, so they are specks
    return (
        _Doubts(ink, spoiled, is_vietnamese)
        if is_vietnamese or (mostly and accented) or any(spoiled)
        else None
    )


def _settled(word: Word, others: Sequence[Word], *, is_suspect: bool) -> Word:
    """`others` is Tesseract's reading of the whole line. Punctuation stays the recognizer's."""
    if not _may_be_syllable(word) or _PRICE.search(word.text):
        return word
    there = [each for each in others if word.left <= (each.left + each.right) / 2 < word.right]
    ours, theirs = _LETTERS.findall(word.text), _LETTERS.findall(" ".join(w.text for w in there))
    if ours == theirs:
        return word
    chances = [chance for each in there for chance in each.probabilities]
    if (
        theirs
        and min(chances) >= _SURE_WORD
        and all(is_syllable(each.lower()) for each in theirs)
        and not _is_sure_of_its_tone(word)
        and _consonants("".join(ours)) == _consonants("".join(theirs))
    ):
        return _with_letters(word, theirs, chances)
    return _with_letters(word, [UNREADABLE], [0.0] * len(word.text)) if is_suspect else word


def _is_sure_of_its_tone(word: Word) -> bool:
    """The recognizer knows the grave accent on plain vowels, where Tesseract may see a hook."""
    return bool(_PLAIN_GRAVE.search(word.text)) and min(word.probabilities) > _SURE_TONE


def _with_letters(word: Word, syllables: Sequence[str], probabilities: Sequence[float]) -> Word:
    before, *between, after = _LETTERS.split(word.text)
    joints = between if len(between) == len(syllables) - 1 else [" "] * (len(syllables) - 1)
    text = "".join(a + b for a, b in zip(syllables, [*joints, after], strict=True))
    return word._replace(text=before + text, probabilities=probabilities)


def _bare(letters: str) -> str:
    plain = unicodedata.normalize("NFD", letters.lower().replace("đ", "d").replace("ð", "d"))
    return "".join(each for each in plain if not unicodedata.combining(each))


def _consonants(letters: str) -> str:
    return re.sub("[aeiouy]", "", _bare(letters))


def _may_be_syllable(word: Word) -> bool:
    parts = _LETTERS.findall(word.text)
    return bool(parts) and all(_SYLLABLE_SHAPE.fullmatch(_bare(part)) for part in parts)


def _has_own_letters(word: Word) -> bool:
    return bool(_OWN_LETTERS.search(word.text.lower())) and _may_be_syllable(word)


def _is_spoiled(word: Word, accents: Sequence[float]) -> bool:
    letters = unicodedata.normalize("NFD", word.text)
    read = len(_DETACHED.findall(letters)) + letters.count("\u0308")  # a diaeresis is two dots
    return sum(word.left <= place < word.right for place in accents) > read or any(
        letter.isalpha() and not letter.isascii() and chance < _SURE_ACCENT
        for letter, chance in zip(word.text, word.probabilities, strict=False)
    )


def _dark_on_white(picture: Image.Image) -> Image.Image:
    """At the recognizer's size. The ground is the commonest shade along the edges."""
    size = line_width(*picture.size), LINE_HEIGHT
    grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.BICUBIC), float)
    ground = np.median(grey[[0, 1, -2, -1]])
    darkest, lightest = np.quantile(grey, [0.02, 0.98])
    contrast = max(darkest - ground, lightest - ground, key=abs) or 1
    return Image.fromarray((255 * (1 - (grey - ground) / contrast).clip(0, 1)).astype(np.uint8))


def _accents_in(ink: Image.Image) -> list[float]:
    """Where small marks stand clear above or below a letter, in fractions of the width."""
    mask = (np.asarray(ink) < 128).astype(np.uint8)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [cv2.boundingRect(outline) for outline in outlines]
    tallest = max((height for *_, height in boxes), default=0)
    letters = [box for box in boxes if box[3] >= 0.45 * tallest]
    places = []
    for left, top, width, height in boxes:
        middle = left + width / 2
        # What touches an edge is most often a part of the line above or below.
        is_small = 2 <= height < 0.45 * tallest and 2 <= width < 0.7 * tallest
        if is_small and 0 < top < ink.height - height:
            gaps = (
                max(y - top - height, top - y - h)
                for x, y, w, h in letters
                if x - 2 <= middle <= x + w + 3
            )
            places += [middle / ink.width] * any(-1 <= gap < 0.4 * tallest for gap in gaps)
    return places


@functools.cache
def _ask_for_tesseract() -> None:
    _log.warning(
        "A picture seems to have Vietnamese text, whose words are given as %s. To read them, "
        "install Tesseract with Vietnamese: on Debian, the package tesseract-ocr-vie.",
        UNREADABLE,
    )
