import random

import pytest

from swincap.ocr.lines import in_reading_order
from tests.swincap.ocr.pages import line

PROSE = "a line of running text in a column"
LAYOUTS = {
    "columns under a title": [
        line("A title that spans both columns", 0, 0, 50),
        *(line(PROSE, left, top) for left in (0, 400) for top in (100, 124, 148)),
    ],
    "a receipt": [
        line(text, left, top + slant)
        for top in (0, 19, 38)
        for text, left, slant in (("Tea", 0, 2), ("2.50", 300, 0))
    ],
    "speech bubbles": [
        *(line("Hello", 0, top) for top in (0, 22, 44)),
        *(line("Goodbye", 300, top) for top in (11, 33)),
    ],
    "nothing": [],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_lines_come_as_a_person_reads_them(name):
    lines = LAYOUTS[name]
    assert in_reading_order(random.Random(0).sample(lines, len(lines))) == lines
