"""Teach an encoder to give, from fewer pixels, the features that it gives from all of them.

That takes no captions, and whatever was fitted on the teacher's features holds for the student's.
"""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, kl_div, linear, mse_loss

from swincap.analysis.tagger import Tagger
from swincap.encoders.backbone import Backbone
from swincap.encoders.weights import DOWN, UP
from swincap.images import read_photo
from swincap.system.hardware import cpu_training_precision
from training.fitting.checkpoints import (
    Checkpoint,
    load_checkpoint,
    restore,
    save_checkpoint,
    state_of,
)

_RANK = 16
_PHOTOS_A_STEP = 8
_LEARNING_RATE, _WARM_UP = 1.5e-3, 30
_POOLED_WEIGHT, _CLASS_WEIGHT = 2.0, 0.1
_STEPS_BETWEEN_SAVES = 50
_log = logging.getLogger(__name__)


def distil(
    student: Backbone,
    size: int,
    photos: Sequence[Path],
    teacher: Callable[[Sequence[Path]], Tensor],
    tagger: Tagger,
    file: Path,
) -> dict[str, Tensor]:
    """One pass over the photos, which resumes from `file`. Returns the adapter."""
    adapter, saved = _trainable(student.model), load_checkpoint(file)
    for name, tensor in saved.weights.items():
        adapter[name].data.copy_(tensor)
    optimizer = torch.optim.Adam(adapter.values(), betas=(0.9, 0.99), fused=True)
    restore(optimizer, saved.optimizer)
    progress, total = saved.progress, len(photos) // _PHOTOS_A_STEP
    precision = cpu_training_precision()
    while progress.step < total:
        step = progress.step
        share = min((step + 1) / _WARM_UP, (1 + math.cos(math.pi * step / total)) / 2)
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * share
        batch = photos[step * _PHOTOS_A_STEP :][:_PHOTOS_A_STEP]
        pixels = torch.from_numpy(np.stack([read_photo(each, size).pixels for each in batch]))
        with torch.autocast("cpu", precision, enabled=precision is not None):
            features = student(pixels)
        loss = _loss(features.float(), teacher(batch), tagger)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(adapter.values(), 1.0)
        optimizer.step()
        progress.step += 1
        progress.losses.append(loss.item())
        if progress.step % _STEPS_BETWEEN_SAVES == 0 or progress.step == total:
            _log.info("Step %d/%d  loss %.4f", progress.step, total, np.mean(progress.losses))
            progress.losses = []
            weights = {name: tensor.detach() for name, tensor in adapter.items()}
            save_checkpoint(file, Checkpoint(progress, weights, optimizer=state_of(optimizer)))
    return {name: tensor.detach() for name, tensor in adapter.items()}


def _trainable(model: nn.Module) -> dict[str, Tensor]:
    """The norms, biases and position tables themselves, and a low-rank term for each matrix."""
    torch.manual_seed(0)
    adapter: dict[str, Tensor] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad_(parameter.ndim == 1 or "position" in name).requires_grad:
            adapter[name] = parameter
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Linear):
            down = nn.Parameter(torch.randn(_RANK, layer.in_features) / layer.in_features**0.5)
            up = nn.Parameter(torch.zeros(layer.out_features, _RANK))
            layer.register_forward_hook(
                lambda _, given, out, down=down, up=up: out + linear(linear(given[0], down), up)
            )
            adapter |= {f"{name}.weight{DOWN}": down, f"{name}.weight{UP}": up}
    return adapter


def _loss(student: Tensor, teacher: Tensor, tagger: Tagger) -> Tensor:
    """On the cells, on their mean, and on what the tagger's classifiers make of that."""
    side, fewer = math.isqrt(teacher.shape[1]), math.isqrt(student.shape[1])
    grid = interpolate(
        teacher.mT.unflatten(-1, (side, side)), fewer, mode="bilinear", antialias=True
    )
    pooled = student.mean(1), teacher.mean(1)
    own, wanted = (
        linear(e, tagger.weight, tagger.bias).split(tagger.sizes.tolist(), -1) for e in pooled
    )
    classes = sum(
        kl_div(a.log_softmax(-1), b.softmax(-1), reduction="batchmean")
        for a, b in zip(own, wanted, strict=True)
    )
    cells = mse_loss(student, grid.flatten(2).mT) / grid.var()
    means = mse_loss(*pooled) / pooled[1].var()
    return cells + _POOLED_WEIGHT * means + _CLASS_WEIGHT * classes
