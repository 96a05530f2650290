"""A line of text in a picture, and the order in which a person reads several."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

UNREADABLE = "\N{REPLACEMENT CHARACTER}"  # stands for a word whose accents could not be read

_PROSE = 10  # a line of running text is at least this many times as wide as it is tall


class TextLine(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str
    confidence: float = Field(ge=0, le=1, description="The mean probability of its characters.")
    box: tuple[int, int, int, int] = Field(
        description="Left, top, right and bottom, in pixels of the upright picture."
    )

    @property
    def width(self) -> int:
        return self.box[2] - self.box[0]

    @property
    def height(self) -> int:
        return self.box[3] - self.box[1]

    @property
    def middle(self) -> float:
        """Half way from its top to its bottom."""
        return (self.box[1] + self.box[3]) / 2


class Word(NamedTuple):
    """`left` and `right` are fractions of its line's width, and reach to the next words."""

    text: str
    probabilities: Sequence[float]  # of its characters
    left: float
    right: float


def in_reading_order(lines: Sequence[TextLine]) -> list[TextLine]:
    """Columns of running text come one after the other, and a table comes row by row."""
    if len(lines) < 2:
        return list(lines)
    parts = _columns(lines) or _upper_and_lower(lines)
    if parts:
        return [line for part in parts for line in in_reading_order(part)]
    rows: list[list[TextLine]] = []
    for line in sorted(lines, key=lambda line: line.middle):
        if rows and on_one_row(rows[-1][0], line):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box[0])]


def on_one_row(one: TextLine, other: TextLine) -> bool:
    return abs(one.middle - other.middle) < 0.4 * min(one.height, other.height)


def _columns(lines: Sequence[TextLine]) -> list[Sequence[TextLine]]:
    """The two sides of the first gutter that does not run through a table, if there is one."""
    ordered = sorted(lines, key=lambda line: line.box[0])
    reach = ordered[0].box[2]
    for cut, line in enumerate(ordered[1:-1], 1):
        if cut > 1 and line.box[0] >= reach and _are_columns(ordered[:cut], ordered[cut:]):
            return [ordered[:cut], ordered[cut:]]
        reach = max(reach, line.box[2])
    return []


def _are_columns(left: Sequence[TextLine], right: Sequence[TextLine]) -> bool:
    if max(line.box[3] for line in right) <= min(line.box[1] for line in left):
        return False
    shapes = ([line.width / max(1, line.height) for line in side] for side in (left, right))
    if all(statistics.median(shape) >= _PROSE for shape in shapes):
        return True
    fewer, more = sorted((left, right), key=len)
    return 2 * sum(any(on_one_row(one, other) for other in more) for one in fewer) < len(fewer)


def _upper_and_lower(lines: Sequence[TextLine]) -> list[Sequence[TextLine]]:
    """The two sides of the widest empty band across the lines, if there is one."""
    ordered = sorted(lines, key=lambda line: line.box[1])
    reach, gaps = ordered[0].box[3], []
    for cut, line in enumerate(ordered[1:], 1):
        gaps.append((line.box[1] - reach, -abs(2 * cut - len(lines)), cut))
        reach = max(reach, line.box[3])
    gap, _, cut = max(gaps)
    return [ordered[:cut], ordered[cut:]] if gap > 0 else []
