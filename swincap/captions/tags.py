"""The tags of an answer, from an analysis."""

import math

import torch

from swincap.analysis.analyser import Analysis
from swincap.analysis.tagger import Tagger
from swincap.captions.answer import Caption, Tag
from swincap.captions.options import Options
from swincap.captions.sentences import box_around, grids_of
from swincap.images import Photo
from swincap.text.bans import Bans

# Of a tag in an answer. The confidences were fitted on photos, and stray on text and charts.
_LEAST_CONFIDENCE = {None: 0.02, "photo": 0.02, "drawing": 0.1, "blank": math.inf}
_LEAST_ELSEWHERE = 0.6
KEYWORDS = 10  # tags to ask for, where the caller names no number
_KEYWORD = 0.3  # the least confidence of a tag that is given without it


def keywords_of(caption: Caption) -> list[str]:
    return [tag.name for tag in caption.tags or [] if tag.confidence >= _KEYWORD]


class AllowedTags:
    """A tagger's tags, without those that hold a banned word."""

    def __init__(self, tagger: Tagger, bans: Bans) -> None:
        self.tagger = tagger
        self._banned = torch.tensor([any(map(bans.forbid, each.forms)) for each in tagger.names])
        self._things = torch.tensor([each.phrase is not None for each in tagger.names])

    def surest(self, photo: Photo, analysis: Analysis, options: Options) -> list[Tag]:
        confidences = analysis.tags.cpu().masked_fill(self._banned, 0)
        values, order = confidences.sort(descending=True, stable=True)
        least = _LEAST_CONFIDENCE.get(analysis.kind, _LEAST_ELSEWHERE)
        by_name = dict[str, int]()  # another language may have one word for two tags
        for tag in order[values >= least].tolist():
            by_name.setdefault(self.tagger.names[tag].name, tag)
        chosen = [*by_name.values()][: options.tags]
        tags = [
            Tag(name=name, confidence=round(value, 4))
            for name, value in zip(by_name, confidences[chosen].tolist(), strict=False)
        ]
        if tags and options.attention:
            grids = grids_of(self.tagger.locate(analysis.features, analysis.shares, chosen))
            for tag, grid in zip(tags, grids, strict=True):
                tag.box = box_around(grid, photo.width, photo.height)
        return tags

    def surest_thing(self, analysis: Analysis) -> tuple[int, float]:
        """Its index and its confidence. A place or an activity is not a thing."""
        confidence, tag = analysis.tags.cpu().masked_fill(self._banned | ~self._things, 0).max(0)
        return int(tag), float(confidence)
