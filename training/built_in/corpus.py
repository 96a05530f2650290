"""From the listed photos to those that a model learns from."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch.nn.functional import normalize

from training.built_in import photos
from training.built_in.features import Features
from training.built_in.sets import Photo
from training.data.corpus import Example
from training.features.augmentation import View

# Folders of DATA that models are judged on. Those that are there are kept out of training.
_HELD_OUT = "coco-originals/images", "subjects/images", "looking", "uit-viic/images"
_SAMPLES = Path(__file__).parents[2] / "app/samples"
_SAME_PICTURE = 0.9  # a cosine between centred vectors
_LONG_NAME = 12  # such as an id of COCO or ImageNet, which no other photo has by chance
_log = logging.getLogger(__name__)


def without_held_out(listed: Sequence[Photo], data: Path, features: Features) -> list[Photo]:
    """Those that are no held-out photo, under its name or another."""
    folders = _SAMPLES, *(data / name for name in _HELD_OUT)
    held_out = [path for folder in folders for path in photos.pictures_in(folder)]
    own, others = features.pooled([each.path for each in listed]), features.pooled(held_out, View())
    own, others = (normalize((each - own.mean(0))[:, 0]) for each in (own, others))
    closest = torch.cat([(some @ others.T).amax(1) for some in own.split(4096)])
    names = {path.name for path in held_out if len(path.stem) >= _LONG_NAME}
    kept = [
        photo
        for photo, cosine in zip(listed, closest.tolist(), strict=True)
        if cosine < _SAME_PICTURE and photo.path.name not in names
    ]
    _log.info("Left out %d photos that resemble a held-out one.", len(listed) - len(kept))
    return kept


def chosen(listed: Sequence[Photo], split: str, most: Mapping[str, int]) -> list[Photo]:
    return [e for e in listed if e.split == split and e.place < most.get(e.source, len(listed))]


def examples_of(listed: Sequence[Photo], language: str, features: Features) -> list[Example]:
    captioned = [each for each in listed if language in each.captions]
    files = features.files([each.path for each in captioned])
    return [
        Example(each.path, each.captions[language], each.split, str(each.path), file.stem)
        for each, file in zip(captioned, files, strict=True)
    ]
