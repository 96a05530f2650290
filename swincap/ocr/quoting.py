"""Choose the text of a picture that its caption quotes."""

import statistics
from collections.abc import Callable, Sequence

import regex

from swincap.ocr.lines import UNREADABLE, TextLine, on_one_row

MAX_QUOTED_WORDS = 18
MAX_QUOTED_CHARACTERS = 110

_MOST_MISTAKES = 0.3  # the number of wrong characters to be expected in a line
_CROWDED = 6  # lines
_PAGE_LINES, _HEAD = 25, 0.25  # an upright page has this many lines, and its head this share
_SMALLEST = 0.6  # of the best block's score: under that, it is small print beside the main text
_MENUS = frozenset(
    "file edit view help tools window options go insert format ok cancel close "
    "yes no next back apply quit exit".split()
)
# What a line may start and end with. Anything else there is an arrow, a bullet or an icon.
_QUOTABLE = regex.compile(
    r"""[\p{L}\p{N}\p{Sc}¿¡"“„'‘(#@](.*[\p{L}\p{N}\p{Sc}.!?…%"”“'’)+,:;。！？])?"""
)
_ICON = regex.compile(r"^[\p{Han}QOX×] (?=\p{Lu}\p{Ll})| [\p{Han}×]$")
_WORD = regex.compile(r"\p{L}{3}|[\p{Han}\p{Hiragana}\p{Katakana}]{2}")
_ADDRESS = regex.compile(r"(?i)^(https?:|www\.|/|@|©)|\w\.(com|org|net)\b|\w_\w|/\S+/")
_CODE = regex.compile(r"[={}<>\\]|\w#|:.*:.*:")
_FIELD = regex.compile(r":|\d\d,|,$")  # of a form, or a line of an address
_CAPITAL = regex.compile(r"\p{Lu}\p{Ll}")
_SENTENCE_END = regex.compile(r"""[.!?。！？]["”’']?$""")

Block = list[TextLine]


def main_text(
    lines: Sequence[TextLine], width: int, height: int, forbid: Callable[[str], bool]
) -> list[TextLine]:
    """The lines to quote, in order and to be joined by spaces, or none.

    Lines that continue one another are quoted together, since half a sentence may mislead. They
    keep their boxes, and lose any icon at their ends. `forbid` is given the whole quotation.
    """
    cleaned = [line for line in map(_without_icons, lines) if line.text]
    is_page = len(cleaned) >= _PAGE_LINES and height > width
    if is_page and (heading := _heading(cleaned, forbid)):
        return heading
    blocks = [block for block in _blocks(cleaned) if _has_words(_joined(block))]
    scored = sorted(((_score(b, width, height), b) for b in blocks), key=lambda pair: -pair[0])
    for score, block in scored:
        if score < _SMALLEST * scored[0][0]:
            break
        start = _short_start(block)
        text = _joined(start)
        is_scrap = len(lines) > _CROWDED and _is_lost_among(start, lines)
        if _has_words(text) and all(map(_is_sure, start)) and not is_scrap and not forbid(text):
            return start
    return []


def _heading(lines: Sequence[TextLine], forbid: Callable[[str], bool]) -> Block:
    """Of a receipt or a form, whose type is much of one size: the largest line at its head.

    The higher a line is, the more it counts, so that a shop's name beats its address.
    """
    top, bottom = min(each.box[1] for each in lines), max(each.box[3] for each in lines)
    reach = _HEAD * (bottom - top)

    def score(line: TextLine) -> float:
        place = 1 - 0.6 * (line.box[1] - top) / reach
        return float(_type_size(line) * place * min(len(line.text), 24) ** 0.25)

    candidates = [
        line
        for line in lines
        if line.box[1] - top < reach and " " in line.text and not _FIELD.search(line.text)
        if _has_words(line.text) and _is_sure(line) and not forbid(line.text)
        if _short_start([line])
    ]
    return sorted(candidates, key=score)[-1:]


def _is_sure(line: TextLine) -> bool:
    mistakes = (1 - line.confidence) * len(line.text.replace(" ", ""))
    return mistakes <= _MOST_MISTAKES and UNREADABLE not in line.text


def _is_lost_among(block: Block, lines: Sequence[TextLine]) -> bool:
    """Whether it is one short word in type like the rest, as on a button."""
    usual = statistics.median(line.height for line in lines)
    return len(block) == 1 and len(block[0].text) < 8 and block[0].height < 1.3 * usual


def _joined(block: Block) -> str:
    return " ".join(line.text for line in block)


def _without_icons(line: TextLine) -> TextLine:
    if UNREADABLE in line.text:
        return line
    text = line.text if regex.search(r"\p{Han}{2}", line.text) else _ICON.sub("", line.text)
    found = _QUOTABLE.search(text)
    return line.model_copy(update={"text": found[0] if found else ""})


def _has_words(text: str) -> bool:
    """False for a number, a code, a row of symbols, a menu bar or a lone button."""
    words = regex.findall(r"\p{L}+", text.casefold())
    letters, menus = sum(map(len, words)), sum(word in _MENUS for word in words)
    if 2 * menus > len(words) or words[:2] == ["file", "edit"] or _CODE.search(text):
        return False
    return bool(_WORD.search(text)) and 2 * letters >= len(text.replace(" ", ""))


def _blocks(lines: Sequence[TextLine]) -> list[Block]:
    blocks: list[Block] = []
    for line in lines:
        block = next((each for each in reversed(blocks) if _continues(each, line)), None)
        if block:
            block.append(line)
        else:
            blocks.append([line])
    return blocks


def _continues(block: Block, line: TextLine) -> bool:
    """Whether it is in type of much the same size, just after the block or just below it."""
    last = block[-1]
    small, large = sorted((last.height, line.height))
    if large > 1.6 * small:
        return False
    if on_one_row(last, line):
        return -large < line.box[0] - last.box[2] < 0.4 * small
    if _CAPITAL.match(line.text) and not last.text.endswith(",") and _is_heading(last, line):
        return False
    left = min(each.box[0] for each in block if each is last or on_one_row(each, last))
    shared = min(last.box[2], line.box[2]) - max(left, line.box[0])
    is_below = line.middle > last.middle and line.box[1] - last.box[3] < 0.4 * small
    return is_below and shared > 0.5 * min(last.box[2] - left, line.width)


def _is_heading(above: TextLine, below: TextLine) -> bool:
    """Whether its letters are larger, or it stops far too short to have been wrapped."""
    is_wider = above.width / len(above.text) > 1.15 * below.width / len(below.text)
    return is_wider or above.height > 1.25 * below.height or above.width < 0.5 * below.width


def _short_start(block: Block) -> Block:
    """All of a block, or as many of its first lines as end a sentence, within the limits."""
    for count in range(len(block), 0, -1):
        text = _joined(block[:count])
        is_short = len(text) <= MAX_QUOTED_CHARACTERS and len(text.split()) <= MAX_QUOTED_WORDS
        if is_short and (count == len(block) or _SENTENCE_END.search(text)):
            return block[:count]
    return []


def _type_size(line: TextLine) -> float:
    """A tilted or upright line has a tall box, so the width of its letters bounds its size."""
    return min(line.height, 3.5 * line.width / len(line.text))


def _score(block: Block, width: int, height: int) -> float:
    """The size of its type, raised for a place near the top and the middle, and for more words."""
    size = statistics.mean(map(_type_size, block))
    text, (left, top, right, _) = _joined(block), block[0].box
    place = (1 - 0.45 * top / height) * (1 - 0.15 * abs((left + right) / width - 1))
    length = min(len(text), 24) ** 0.25
    sureness = min(line.confidence for line in block)
    return float(size * place * length * sureness * (0.6 if _ADDRESS.search(text) else 1))
