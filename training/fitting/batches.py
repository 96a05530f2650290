"""Which photos and captions each optimiser step sees, and at what learning rate.

All of it follows from the seed and the step's number, so a resumed run equals an unbroken one.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from swincap.text.vocabulary import END, PAD, START
from training.data.samples import Sample
from training.distributed import Processes
from training.features.inputs import Inputs
from training.recipe import Recipe

_PHOTOS_A_STEP = 16
_CAPTIONS_A_PHOTO = 10  # a photo with more gives another draw of them in each epoch
_USUAL_EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 8, 40, 150
_WARM_UP = 0.1  # of a one-cycle run


class Batch(NamedTuple):
    inputs: Tensor  # features (B, N, C), or pixels (B, size, size, 3)
    words: Tensor  # (B, K, T): START, then the caption
    targets: Tensor  # (B, K, T): the caption, then END
    weights: Tensor  # (B, K)
    styles: Tensor  # (B, K)
    tags: Tensor  # (B, tags), or empty where the decoder is to run its own tagger


class Batches:
    def __init__(
        self,
        samples: Sequence[Sample],
        inputs: Inputs,
        recipe: Recipe,
        processes: Processes,
        tags: Mapping[Path, Tensor] | None = None,
    ) -> None:
        self._samples, self._inputs, self._tags = samples, inputs, tags
        self._recipe, self._processes = recipe, processes
        each = np.mean([min(len(captions), _CAPTIONS_A_PHOTO) for _, captions in samples])
        photos = max(1, round(recipe.batch_size / each)) if recipe.batch_size else _PHOTOS_A_STEP
        self._photos = math.ceil(min(photos, len(samples)) / processes.count) * processes.count
        self.per_epoch = math.ceil(len(samples) / self._photos)
        enough = min(max(_USUAL_EPOCHS, math.ceil(_FEWEST_STEPS / self.per_epoch)), _MOST_EPOCHS)
        self.total = recipe.steps or (recipe.epochs or enough) * self.per_epoch

    def at(self, step: int) -> Batch:
        """This process's share. An epoch's last step is filled up from its first."""
        epoch, index = divmod(step, self.per_epoch)
        places = np.arange(index * self._photos, (index + 1) * self._photos)
        order = _order(len(self._samples), self._recipe.seed, epoch)
        share = order.take(places, mode="wrap")[self._processes.rank :: self._processes.count]
        examples, captions = zip(*(self._samples[i] for i in share), strict=True)
        random = np.random.default_rng([self._recipe.seed, step])
        drawn = [
            [each[i] for i in random.permutation(len(each))[:_CAPTIONS_A_PHOTO]]
            for each in captions
        ]
        words, targets = pad_captions([[target.words for target in each] for each in drawn])
        weights, styles = torch.zeros(words.shape[:2]), torch.zeros_like(words[..., 0])
        for row, each in enumerate(drawn):
            weights[row, : len(each)] = torch.tensor([target.weight for target in each])
            styles[row, : len(each)] = torch.tensor([target.style for target in each])
        tags = torch.stack([self._tags[e.path] for e in examples]) if self._tags else torch.empty(0)
        return Batch(self._inputs(examples, epoch), words, targets, weights, styles, tags.float())

    def rate_at(self, step: int) -> float:
        """The share of the peak learning rate."""
        if self._recipe.schedule == "constant":
            return 1.0
        if self._recipe.schedule == "warm-restarts":
            period = self._recipe.restart_epochs * self.per_epoch
            return _cosine(step % period / period)
        warm = math.ceil(_WARM_UP * self.total)
        return (step + 1) / warm if step < warm else _cosine((step - warm) / (self.total - warm))


def pad_captions(captions: Sequence[Sequence[list[int]]]) -> tuple[Tensor, Tensor]:
    """From each photo's captions, the words and targets of a `Batch`."""
    longest = max(len(ids) for each in captions for ids in each)
    words, targets = np.full((2, len(captions), max(map(len, captions)), longest + 1), PAD)
    for b, each in enumerate(captions):
        for k, ids in enumerate(each):
            words[b, k, : len(ids) + 1] = [START, *ids]
            targets[b, k, : len(ids) + 1] = [*ids, END]
    return torch.from_numpy(words), torch.from_numpy(targets)


@functools.lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> np.typing.NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


def _cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2
