"""The text in a picture, for any model: reading it, and quoting its main lines in a caption."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from swincap.captions.options import Options
from swincap.captions.sentences import Sentence
from swincap.images import Photo
from swincap.model import Request
from swincap.ocr.lines import TextLine
from swincap.ocr.quoting import main_text
from swincap.ocr.reader import TextReader
from swincap.text.bans import Bans
from swincap.text.languages.language import Language
from swincap.text.tokens import word_spans

_READING_COST = 15  # in passes through Swin-T, for a screenshot. A page is more and a photo less
_READER = TextReader()  # which loads nothing until it is first used


def reading_cost(options: Options) -> float:
    return _READING_COST if options.text else 0


def read_text(request: Request) -> None:
    """If it was asked for. The large picture that was kept for this is then let go."""
    photo = request.photo
    if photo.picture is not None:
        request.text = _READER.read(photo.picture, photo.width, photo.height)
        request.photo = replace(photo, picture=None)


def with_quotation(
    sentence: Sentence, request: Request, language: Language, bans: Bans
) -> Sentence | None:
    """The sentence, and then the picture's main text. None if there is none that may be quoted.

    A quoted word has its line's confidence and box. The words before it have the first line's.
    """
    photo = request.photo
    lines = main_text(request.text or [], photo.width, photo.height, bans.forbid)
    if not (lines and language.with_text):
        return None
    lead, close = language.with_text.split("{}")
    parts = [(lead, lines[0]), *((f"{each.text} ", each) for each in lines)]
    text, spans, sources = sentence.text.removesuffix("."), [*sentence.spans], list[TextLine]()
    for part, line in parts:
        words = [(len(text) + start, len(text) + end) for start, end in word_spans(part)]
        text, spans, sources = text + part, spans + words, sources + [line] * len(words)
    text = text.rstrip() + close
    if not text.endswith(tuple(stop + close for stop in ".!?")):
        text += "."
    if len(spans) > (request.options.max_length or len(spans)) or bans.forbid(text):
        return None
    maps = sentence.maps
    if maps is not None:
        maps = torch.cat([maps, _cells_under(sources, photo, maps.shape[-1])])
    return Sentence(
        text,
        spans,
        [*sentence.probabilities, *(each.confidence for each in sources)],
        min(sentence.confidence, *(each.confidence for each in lines)),
        maps,
        {place: line.box for place, line in enumerate(sources, len(sentence.spans))},
    )


def _cells_under(lines: Sequence[TextLine], photo: Photo, cells: int) -> Tensor:
    """For each line, the share of its box that lies in each cell."""
    side = round(cells**0.5)
    boxes = torch.tensor([each.box for each in lines]).view(-1, 2, 2, 1)
    corners = side * boxes / torch.tensor([[photo.width], [photo.height]])
    starts = torch.arange(side)
    overlaps = (corners[:, 1].minimum(starts + 1) - corners[:, 0].maximum(starts)).relu()
    shares: Tensor = (overlaps[:, 1, :, None] * overlaps[:, 0, None]).flatten(1) + 1e-12
    return shares / shares.sum(-1, True)
