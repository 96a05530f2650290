"""A run's progress on disk, as safetensors: nothing in it is ever unpickled."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import safetensors.torch
from pydantic import BaseModel
from torch import Tensor
from torch.optim import Optimizer

from swincap.system.atomic import partial_of
from training.errors import TrainingError
from training.evaluation.scoring import Scores


class Epoch(BaseModel):
    epoch: int
    step: int
    loss: float
    dev: Scores | None = None


class Progress(BaseModel):
    format_version: Literal[1] = 1
    step: int = 0
    losses: list[float] = []  # of the epoch under way
    history: list[Epoch] = []


@dataclass
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    weights: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)  # by "index.name"


_PARTS = ("weights", "best", "optimizer")


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{part}/{name}": tensor.contiguous()
        for part in _PARTS
        for name, tensor in getattr(checkpoint, part).items()
    }
    data = safetensors.torch.save(tensors, {"progress": checkpoint.progress.model_dump_json()})
    with partial_of(path) as partial:
        with partial.open("wb") as file:  # safetensors' own writer hides a full disk in its error
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def load_checkpoint(path: Path) -> Checkpoint:
    """An empty one if there is none."""
    if not path.exists():
        return Checkpoint()
    try:
        with safetensors.safe_open(path, "pt") as file:
            checkpoint = Checkpoint(Progress.model_validate_json(file.metadata()["progress"]))
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, _, name = key.partition("/")
                getattr(checkpoint, part)[name] = file.get_tensor(key).clone()
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise TrainingError(
            f"{path} is corrupt, or from a later swincap. Delete it to start the run again."
        ) from error
    return checkpoint


def state_of(optimizer: Optimizer) -> dict[str, Tensor]:
    """As a `Checkpoint` holds it."""
    state = optimizer.state_dict()["state"]
    return {f"{i}.{name}": value for i, each in state.items() for name, value in each.items()}


def restore(optimizer: Optimizer, saved: dict[str, Tensor]) -> None:
    state: defaultdict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in saved.items():
        index, _, name = key.partition(".")
        state[int(index)][name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
