"""What the network is fed for a photo: cached features, or pixels when the encoder is trained."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from swincap.commands import progress_bar
from swincap.hardware import usable_cores
from swincap.images import Pixels, read_photo
from swincap.parallel import map_chunks
from training.augment import augment
from training.corpus import Example
from training.feature_cache import FeatureCache, read_features
from training.processes import Processes
from training.recipe import Recipe


class Inputs(Protocol):
    def __call__(self, examples: Sequence[Example], epoch: int | None) -> Tensor:
        """As augmented for that epoch. None gives the photos as they are."""


class PixelInputs:
    def __init__(self, size: int, recipe: Recipe) -> None:
        self._size, self._recipe = size, recipe

    def __call__(self, examples: Sequence[Example], epoch: int | None) -> Tensor:
        view = 0 if epoch is None else epoch + 1
        photos = [_views(each, self._size, self._recipe, [view])[0] for each in examples]
        return torch.from_numpy(np.stack(photos))


class CachedInputs:
    """Holds paths alone, so memory does not grow with the features."""

    def __init__(
        self,
        examples: Sequence[Example],
        cache: FeatureCache,
        size: int,
        recipe: Recipe,
        processes: Processes,
    ) -> None:
        def encode(chunk: list[Example]) -> list[list[Path]]:
            views = [_views(each, size, recipe, self._wanted(each, recipe)) for each in chunk]
            paths = iter(cache.add([pixels for each in views for pixels in each]))
            return [[next(paths) for _ in each] for each in views]

        def encode_all(share: Sequence[Example]) -> Iterator[list[Path]]:
            threads = math.ceil(usable_cores() / processes.local_count)
            chunk = max(
                1, cache.encoder.batch_size // (1 + recipe.views * (recipe.flip or recipe.crop))
            )
            with progress_bar(hidden=not processes.leads) as bar:
                encoded = map_chunks(encode, share, chunk, threads)
                yield from bar.track(encoded, len(share), description="Encoding photos")

        if processes.count > 1:
            processes.gather(
                len(list(encode_all(examples[processes.local_rank :: processes.local_count])))
            )
        self._paths = dict(
            zip((each.identity for each in examples), encode_all(examples), strict=True)
        )

    @staticmethod
    def _wanted(example: Example, recipe: Recipe) -> range:
        augmented = example.split == "train" and (recipe.flip or recipe.crop)
        return range(1 + recipe.views if augmented else 1)

    def __call__(self, examples: Sequence[Example], epoch: int | None) -> Tensor:
        paths = []
        for example in examples:
            views = self._paths[example.identity]
            turn = 0 if epoch is None else epoch + int(example.identity[:4], 16)
            paths.append(views[turn % len(views)])
        return read_features(paths)


def _views(example: Example, size: int, recipe: Recipe, views: Sequence[int]) -> list[Pixels]:
    pixels = read_photo(example.path, size).pixels
    return [augment(pixels, view, flip=recipe.flip, crop=recipe.crop) for view in views]
