"""Teach a tagger, from COCO's boxes, which cells show each of COCO's objects."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from swincap.analysis.tagger import Tagger
from swincap.features import cells_of
from training.built_in import photos
from training.built_in.features import Features
from training.built_in.tag_list import COCO_NAMES

_SIDE, _RIDGE = 7, 0.1


def with_cell_probes(
    tagger: Tagger, boxes: Mapping[Path, photos.Boxes], features: Features
) -> Tagger:
    """A ridge regression from a cell to how much of it a box covers, summed photo by photo."""
    width = tagger.weight.shape[1]
    names = sorted({name for each in boxes.values() for name in each})
    gram, moments = torch.zeros(width, width), torch.zeros(len(names), width)
    for path, objects in boxes.items():
        cells = cells_of(features.grids([path]))[0]
        cells = cells - cells.mean(0)
        gram.addmm_(cells.T, cells)
        for name, own in objects.items():
            moments[names.index(name)] += _covered(own) @ cells
    probes = torch.linalg.solve(gram + _RIDGE * gram.diag().mean() * torch.eye(width), moments.T).T
    tags = [each.name for each in tagger.names]
    taught = {
        "cell_probes": torch.nn.functional.normalize(probes),
        "cell_probed": torch.tensor([tags.index(COCO_NAMES.get(name, name)) for name in names]),
    }
    return Tagger(tagger.names, tagger.tensors() | taught)


def _covered(boxes: Sequence[photos.Box]) -> Tensor:
    """For each cell. A box's fullest cell counts 1, however small the box."""
    corners, starts = torch.tensor(boxes)[..., None] * _SIDE, torch.arange(_SIDE)
    across, down = (
        (corners[:, 2:].minimum(starts + 1) - corners[:, :2].maximum(starts)).relu().unbind(1)
    )
    shares = (down[:, :, None] * across[:, None]).flatten(1)
    return (shares / shares.amax(1, True).clamp(min=1e-9)).amax(0)
