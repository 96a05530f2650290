"""Which tags each training photo shows, by its captions, its keywords and its boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import TagName
from swincap.text.tokens import tokenize
from training.built_in.photos import Boxes
from training.built_in.sets import Photo
from training.built_in.stages import key_of
from training.built_in.tag_list import COCO_NAMES, Entry

# A caption leaves out much that is there. So "absent" weighs this much for each caption of a photo,
# and for its keywords, up to the most.
_ABSENT, _MOST_ABSENT = 0.25, 0.6


@dataclass(frozen=True)
class TagLabels:
    entries: Sequence[Entry]
    names: Sequence[TagName]
    paths: list[Path]
    shown: Tensor  # (photos, tags), true or false
    weights: Tensor  # (photos, tags): of each label in the loss

    def of(self, rows: Sequence[int]) -> Self:
        paths = [self.paths[row] for row in rows]
        return replace(self, paths=paths, shown=self.shown[rows], weights=self.weights[rows])

    @property
    def key(self) -> str:
        tables = self.shown.nonzero().tolist(), self.weights.float().sum(0).tolist()
        return key_of(self.entries, self.names, *tables)


def tag_labels(
    photos: Sequence[Photo],
    listed: Sequence[Entry],
    names: Sequence[TagName],
    boxes: Mapping[Path, Boxes],
) -> TagLabels:
    mentions, index = Mentions(names), {each.name: tag for tag, each in enumerate(names)}
    colours = [tag for tag, each in enumerate(listed) if each.section == "colour"]
    tag_of = {name: index[COCO_NAMES.get(name, name)] for each in boxes.values() for name in each}
    shown = np.zeros((len(photos), len(names)), bool)
    weights, boxed = np.zeros_like(shown, np.float16), [*tag_of.values()]

    def named_in(texts: Sequence[str]) -> list[int]:
        return [tag for e in texts for tag in mentions(tokenize(e, "en", keep_numbers=False))]

    for row, photo in enumerate(photos):
        captions = [each.caption for each in photo.captions.get("en", [])]
        shown[row, named_in(captions + photo.keywords)] = True
        weights[row] = min(_ABSENT * (len(captions) + bool(photo.keywords)), _MOST_ABSENT)
        # The first keyword may be the main thing's colour. A caption's may be of anything.
        shown[row, colours] = [listed[tag].name in photo.keywords[:1] for tag in colours]
        weights[row, colours] = _MOST_ABSENT * bool(photo.keywords)
        if photo.path in boxes:
            shown[row, boxed], weights[row, boxed] = False, 1
            shown[row, [tag_of[name] for name in boxes[photo.path]]] = True
    for tag, each in enumerate(listed):
        for broader in each.implies:
            shown[:, index[broader]] |= shown[:, tag]
    weights[shown] = 1
    paths = [each.path for each in photos]
    return TagLabels(listed, names, paths, torch.from_numpy(shown), torch.from_numpy(weights))
