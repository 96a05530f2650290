"""A picture in, its lines of text out.

The networks, OpenCV and RapidOCR are imported and loaded by the first call that needs them.
"""

import math
import threading
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image, ImageChops

from swincap.images import Pixels
from swincap.ocr.boxes import Corners, cut_out, line_width, sides_of
from swincap.ocr.lines import TextLine, Word, in_reading_order

if TYPE_CHECKING:
    from swincap.ocr.networks import Detector, Recognizer

MAX_LINES = 300
MAX_SEARCHED_PIXELS = 2_100_000  # lines are found at this size, and read at the picture's own
_MAX_SIDE = 4096
_MAX_WIDTH = 100_000  # of all the lines together, as the recognizer takes them
_GLANCE_PIXELS = 170_000
_FEW_LINES = 4  # if the glance finds no more, they are read to see that they are not texture
_MOST_ENLARGED = 1.5
_KEPT_MARGIN = 48  # pixels
_FLAT = 0.8  # of a screen's pixels are the same as the one to their left, and of few photos'
_ONE_SHADE = 0.4
_SURE = 0.6
_SURE_OF_A_FEW = 0.9  # texture is often read as a letter or two
_SURE_ALONE = 0.98


class _Line(NamedTuple):
    corners: Corners
    words: list[Word]


class TextReader:
    """Threads may share one. Each call works on its caller's thread alone."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: tuple[Detector, Recognizer] | None = None

    def read(self, picture: Pixels, width: int, height: int) -> list[TextLine]:
        """`picture` is upright RGB. The boxes are for an original of `width` by `height`.

        Most photos have no text, so a glance at a small copy decides whether to look closely.
        """
        from swincap.ocr.vietnamese import with_vietnamese

        detect, _ = self._networks()
        whole = Image.fromarray(picture)
        is_screen = _is_like_a_screen(picture)
        used = _without_empty_margins(whole) if is_screen else (0, 0, *whole.size)
        image = whole.crop(used)
        glance, close = _scales(*image.size)
        boxes = detect(image, glance)
        # Small print escapes a glance, so a ground as flat as a screen's is reason enough.
        if close > glance and (is_screen or self._shows_text(image, boxes)):
            boxes = detect(image, close)
        lines = [self._read_line(image, box) for box in _within_limits(boxes)]
        lines = [line for line in lines if _is_text(line.words)]
        mended = with_vietnamese(
            image, [line.corners for line in lines], [line.words for line in lines]
        )
        has_more = any(_length(words) > 2 for words in [*mended, *(line.words for line in lines)])
        stretch = width / whole.width, height / whole.height
        return in_reading_order(
            [
                _text_line(words, (line.corners + used[:2]) * stretch, width, height)
                for line, words in zip(lines, mended, strict=True)
                if has_more or _stands_alone(words)
            ]
        )

    def _networks(self) -> tuple["Detector", "Recognizer"]:
        with self._lock:
            if self._loaded is None:
                from swincap.ocr.networks import Detector, Recognizer

                self._loaded = Detector(), Recognizer()
            return self._loaded

    def _shows_text(self, image: Image.Image, boxes: list[Corners]) -> bool:
        if len(boxes) > _FEW_LINES:
            return True
        lines = (self._read_line(image, box).words for box in boxes)
        return any(_is_text(words) and _length(words) > 2 for words in lines)

    def _read_line(self, image: Image.Image, corners: Corners) -> _Line:
        """A tall box is a narrow character, or a line that runs up or down."""
        _, recognize = self._networks()
        width, height = sides_of(corners)
        turns = [corners] if height < 3 * width else []
        if height >= 1.5 * width:
            turns += [np.roll(corners, step, axis=0) for step in (1, -1)]
        lines = (_Line(each, recognize(cut_out(image, each))) for each in turns)
        return max(lines, key=lambda line: _confidence(line.words))


def _is_like_a_screen(picture: Pixels) -> bool:
    """Flat nearly all over, and much of it in one shade, which a clear sky is not."""
    greens = picture[::7, ::7, 1].ravel()
    is_plain = np.bincount(greens).max() > _ONE_SHADE * greens.size
    rows = picture[:: picture[..., 0].size // 100_000 + 1, :, 1]
    return bool(is_plain and (np.diff(rows, prepend=rows[:, :1]) == 0).mean() > _FLAT)


def _without_empty_margins(image: Image.Image) -> tuple[int, int, int, int]:
    """The detector overlooks a little text on a large empty ground."""
    ground = Image.new("RGB", image.size, image.getpixel((0, 0)))
    left, top, right, bottom = ImageChops.difference(image, ground).getbbox() or (0, 0, 1, 1)
    return (
        max(0, left - _KEPT_MARGIN),
        max(0, top - _KEPT_MARGIN),
        min(image.width, right + _KEPT_MARGIN),
        min(image.height, bottom + _KEPT_MARGIN),
    )


def _scales(width: int, height: int) -> tuple[float, float]:
    """Of the glance and of the close look. They are the same if the glance sees enough."""
    most = _MAX_SIDE / max(width, height)
    glance = min(_MOST_ENLARGED, math.sqrt(_GLANCE_PIXELS / (width * height)), most)
    close = min(1, math.sqrt(MAX_SEARCHED_PIXELS / (width * height)), most)
    return glance, close if close > 1.2 * glance else glance


def _within_limits(boxes: list[Corners]) -> list[Corners]:
    """Past a limit, the smallest print is left out."""
    boxes = sorted(boxes, key=lambda box: -min(sides_of(box)))[:MAX_LINES]
    widths = np.cumsum([line_width(*sorted(sides_of(box), reverse=True)) for box in boxes])
    return boxes[: np.searchsorted(widths, _MAX_WIDTH, "right")]


def _confidence(words: list[Word]) -> float:
    chances = [chance for word in words for chance in word.probabilities]
    return sum(chances) / max(1, len(chances))


def _length(words: list[Word]) -> int:
    return sum(letter.isalnum() for word in words for letter in word.text)


def _is_text(words: list[Word]) -> bool:
    length = _length(words)
    return length > 0 and _confidence(words) >= (_SURE if length > 3 else _SURE_OF_A_FEW)


def _stands_alone(words: list[Word]) -> bool:
    """Whether two characters are text, in a picture that has nothing longer. One never is."""
    return _length(words) == 2 and _confidence(words) > _SURE_ALONE


def _text_line(words: list[Word], corners: Corners, width: int, height: int) -> TextLine:
    left, top = np.floor(corners.min(0)).tolist()
    right, bottom = np.minimum(np.ceil(corners.max(0)), (width, height)).tolist()
    return TextLine(
        text=" ".join(word.text for word in words),
        confidence=round(min(1.0, _confidence(words)), 4),
        box=(int(left), int(top), int(right), int(bottom)),
    )
