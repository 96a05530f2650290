"""The photos of DATA by what is known of them, and their pooled features."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from swincap.encoders.factory import open_encoder
from swincap.features import pool
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from training.built_in import photos
from training.data.corpus import Example
from training.data.readers.rows import ColumnNames, Row
from training.data.sources import gather
from training.features.cache import FeatureCache
from training.features.encoder_choice import choose_encoder
from training.recipe import Recipe
from training.runs.context import RunContext

# Encoding is the larger part of a build on a CPU, so the two largest sets are sampled.
_FLICKR = {"train": 2500, "dev": 300}
_PARAGRAPHS = 5000
_SAME_PICTURE = 0.95  # a cosine between centred vectors


class Features:
    """Of one pretrained encoder, through the feature cache."""

    def __init__(self, name: str, context: RunContext) -> None:
        self.spec = choose_encoder(Recipe(encoder=name))
        encoder = open_encoder(self.spec, context.processes.device, context.cache)
        self.cache = FeatureCache(encoder, self.spec.preprocessing.size, context.cache)
        self._pooled: dict[Path, Tensor] = {}

    def __call__(self, paths: Sequence[Path]) -> Tensor:
        """(photos, 1, C)."""
        new = [path for path in paths if path not in self._pooled]
        rows = map_chunks(
            lambda chunk: pool(self.cache.read(chunk)).clone(), new, 16, usable_cores()
        )
        self._pooled |= zip(new, rows, strict=True)
        return torch.stack([self._pooled[path] for path in paths])[:, None]


class Sets:
    def __init__(self, data: Path, siglip: Features) -> None:
        self.data, self.siglip = data, siglip
        self.coco = coco(data)
        whole = gather([data / "flickr8k/Flickr8k.token.txt"], [], ColumnNames())
        self.flickr = [e for split, n in _FLICKR.items() for e in _sample(whole.part(split), n)]
        file = data / "paragraphs/paragraphs.csv"
        rows = [Row(r["image"], r["paragraph"], file, r["image"]) for r in photos.rows_of(file)]
        self.paragraphs = _sample(
            [example_of(file.parent / "images" / r.image, [r]) for r in rows], _PARAGRAPHS
        )
        self.described = [
            e for e in self.coco + self.flickr + self.paragraphs if e.split == "train"
        ]

    @functools.cached_property
    def objects(self) -> list[Path]:
        return self._new(photos.uncaptioned(self.data, photos.OBJECTS))

    @functools.cached_property
    def scenes(self) -> list[Path]:
        return self._new(photos.uncaptioned(self.data, photos.SCENES))

    @functools.cached_property
    def unseen(self) -> list[Path]:
        """Those that only the teacher's captions describe."""
        return self._new(photos.uncaptioned(self.data, photos.TAUGHT))

    @property
    def training_photos(self) -> list[Path]:
        return [each.path for each in self.described] + self.objects + self.scenes

    def sentences(self) -> list[str]:
        return (self.data / "sentences/coco.txt").read_text("utf-8").splitlines()

    def _new(self, paths: list[Path]) -> list[Path]:
        """Those that are no held-out photo under another name."""
        held_out = [each.path for each in self.coco + self.flickr if each.split != "train"]
        held_out += photos.pictures_in(self.data / "subjects")
        own, others = self.siglip(paths)[:, 0], self.siglip(held_out)[:, 0]
        own, others = (torch.nn.functional.normalize(v - others.mean(0)) for v in (own, others))
        closest = (own @ others.T).amax(1)
        return [path for path, cosine in zip(paths, closest, strict=True) if cosine < _SAME_PICTURE]


def coco(data: Path) -> list[Example]:
    """Rows name their split's file, so that `coco/` and `coco-more/` are scored as one."""
    return [
        Example(
            e.path, [Row(r.image, r.caption, Path("coco"), r.place) for r in e.rows], split, e.group
        )
        for split in ("train", "dev", "test")
        for file in (data / name / f"captions_{split}.json" for name in ("coco", "coco-more"))
        if file.exists()
        for e in gather([file], [], ColumnNames(), "none").examples
    ]


def coco_originals(data: Path, split: str) -> list[Example]:
    """COCO's photos as they were published. The other sets are small, lossy copies."""
    file = data / f"coco-originals/captions_{split}.json"
    return gather([file], [], ColumnNames(), "none").examples


def example_of(path: Path, rows: list[Row]) -> Example:
    return Example(path, rows, "train", str(path))


def sentences_of(example: Example) -> list[str]:
    return [s for row in example.rows for s in re.split(r"(?<=[a-z][.!?])\s+", row.caption.strip())]


def _sample(examples: Sequence[Example], count: int) -> list[Example]:
    by_path = {each.path: each for each in examples}
    return [by_path[path] for path in photos.shuffled(by_path)[:count]]
