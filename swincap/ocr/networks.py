"""The two networks of PP-OCRv6 that RapidOCR ships: one finds lines, and one reads a line.

RapidOCR's own pipeline opens sessions of its own, resizes on OpenCV's threads, and enlarges every
picture to 736 pixels a side. So only its models and its way from a map to boxes are used.
"""

import importlib.resources
import itertools

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import numpy_helper
from PIL import Image
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from swincap.ocr.boxes import LINE_HEIGHT, Corners, line_width, sides_of
from swincap.ocr.lines import Word
from swincap.runtime.onnx_graph import open_session

_STRIDE = 32  # the detector's sides are multiples of this
_MARGIN = 8  # pixels around the picture, since the detector misses text that touches an edge
_LIKELY_SPACE = 0.04  # a probability: left to itself, the recognizer runs words together
_NEGLIGIBLE = 1e-20
_LARGE = 1_000_000  # pixels, past which the detector gives its working memory back


class Detector:
    def __init__(self) -> None:
        self._session = _open("PP-OCRv6_det_small.onnx")
        self._boxes = DBPostProcess(0.3, 0.5, 3000, 1.6, use_dilation=True)

    def __call__(self, picture: Image.Image, scale: float) -> list[Corners]:
        """The lines that show at that scale, in the picture's own pixels."""
        columns, rows = (max(1, round(side * scale)) for side in picture.size)
        resized = picture.resize((columns, rows), Image.Resampling.BICUBIC, reducing_gap=2.0)
        margins = [(_MARGIN, _MARGIN + -(n + 2 * _MARGIN) % _STRIDE) for n in (rows, columns)]
        padded = np.pad(np.asarray(resized), [*margins, (0, 0)], "edge")
        options = onnxruntime.RunOptions()
        if rows * columns > _LARGE:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        (chances,) = self._session.run(None, {"x": _as_input(padded)}, options)
        boxes, _ = self._boxes(chances, padded.shape[:2])
        inside = (np.clip(box - _MARGIN, 0, (columns, rows)) for box in boxes)
        stretch = picture.width / columns, picture.height / rows
        return [(box * stretch).astype(np.float32) for box in inside if min(sides_of(box)) >= 3]


class Recognizer:
    def __init__(self) -> None:
        self._session = _open("PP-OCRv6_rec_small.onnx")
        letters = self._session.get_modelmeta().custom_metadata_map["character"]
        self._alphabet = ["", *letters.rstrip("\n").split("\n"), " "]  # first comes CTC's blank

    def __call__(self, line: Image.Image) -> list[Word]:
        size = line_width(*line.size), LINE_HEIGHT
        resized = np.asarray(line.resize(size, Image.Resampling.BICUBIC))
        # It was trained on lines that were padded with zeros.
        padded = np.pad(_as_input(resized), [(0, 0), (0, 0), (0, 0), (0, 16 + -size[0] % 16)])
        steps = self._session.run(None, {"x": padded})[0][0]  # (steps, alphabet)
        best = steps.argmax(1)
        best[(best == 0) & (steps[:, -1] > _LIKELY_SPACE)] = len(self._alphabet) - 1
        starts = np.flatnonzero(np.diff(best, prepend=-1))
        peaks = np.maximum.reduceat(steps[np.arange(len(best)), best], starts)
        places = (starts + 0.5) * padded.shape[-1] / len(best) / size[0]
        read = zip(best[starts], places.tolist(), peaks.tolist(), strict=True)
        letters = [(self._alphabet[index], place, peak) for index, place, peak in read if index]
        groups = itertools.groupby(letters, lambda letter: letter[0].isspace())
        words: list[Word] = []
        left = 0.0
        for is_space, group in groups:
            texts, spots, chances = zip(*group, strict=True)
            if not is_space:
                words.append(Word("".join(texts), chances, left, 1.0))
            elif words:
                words[-1], left = words[-1]._replace(right=spots[0]), spots[0]
        return [*words[:-1], words[-1]._replace(right=1.0)] if words else []


def _as_input(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(1, 3, rows, columns), as blue, green and red from -1 to 1."""
    values = pixels.transpose(2, 0, 1)[None, ::-1].astype(np.float32, order="C")
    values /= 127.5
    values -= 1
    return values


def _open(name: str) -> onnxruntime.InferenceSession:
    """The detector has many subnormal weights, which slow a CPU badly. They are set to zero."""
    model = onnx.load_from_string(
        (importlib.resources.files("rapidocr") / "models" / name).read_bytes()
    )
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor)
            values = np.where(np.abs(values) < _NEGLIGIBLE, np.float32(0), values)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    return open_session(model.SerializeToString())
