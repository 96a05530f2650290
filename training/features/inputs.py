"""What the network is fed for a photo: cached features, or pixels when the encoder is trained."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from swincap.images import read_photo
from swincap.system.commands import progress_bar
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from training.data.corpus import Example
from training.distributed import Processes
from training.features.augmentation import View, augment
from training.features.cache import FeatureCache, read_features
from training.recipe import Recipe


class Inputs(Protocol):
    def __call__(self, examples: Sequence[Example], epoch: int) -> Tensor:
        """As augmented for that epoch."""


class PixelInputs:
    def __init__(self, size: int, recipe: Recipe) -> None:
        self._size, self._recipe = size, recipe

    def __call__(self, examples: Sequence[Example], epoch: int) -> Tensor:
        view = View(epoch + 1, self._recipe.flip, self._recipe.crop, self._recipe.degrade)
        photos = [augment(read_photo(each.path, self._size).pixels, view) for each in examples]
        return torch.from_numpy(np.stack(photos))


class CachedInputs:
    """Holds paths alone, so memory does not grow with the features."""

    def __init__(
        self, examples: Sequence[Example], cache: FeatureCache, recipe: Recipe, processes: Processes
    ) -> None:
        self._cache, self._processes = cache, processes
        count = 1 + recipe.views * (recipe.flip or recipe.crop)
        self._views = [View(n, recipe.flip, recipe.crop, recipe.degrade) for n in range(count)]
        if processes.count > 1:
            self._encode(examples[processes.local_rank :: processes.local_count])
            processes.gather(None)
        self._paths = self._encode(examples)

    def __call__(self, examples: Sequence[Example], epoch: int) -> Tensor:
        turns = [(epoch + int(each.identity[:4], 16)) % len(self._views) for each in examples]
        pairs = list(zip(examples, turns, strict=True))
        try:
            return read_features([self._paths[each.identity][turn] for each, turn in pairs])
        except FileNotFoundError:  # the cache was trimmed or cleared meanwhile
            return torch.cat([self._cache.read([e.path], self._views[turn]) for e, turn in pairs])

    def _encode(self, examples: Sequence[Example]) -> dict[str, tuple[Path, ...]]:
        def encode(chunk: list[Example]) -> Iterator[tuple[str, tuple[Path, ...]]]:
            by_view = [self._cache.add([each.path for each in chunk], v) for v in self._views]
            return zip((each.identity for each in chunk), zip(*by_view, strict=True), strict=True)

        threads = math.ceil(usable_cores() / self._processes.local_count)
        with progress_bar(hidden=not self._processes.leads) as bar:
            encoded = map_chunks(encode, examples, self._cache.encoder.batch_size, threads)
            return dict(bar.track(encoded, len(examples), description="Encoding photos"))
