"""One process, or the several that `torchrun` starts."""

import contextlib
import datetime
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed

from swincap.system.hardware import DeviceName, pick_device

Value = TypeVar("Value")

_PATIENCE = datetime.timedelta(hours=12)  # one machine may wait while another encodes photos


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1
    local_rank: int = 0  # among those on this machine, which share a feature cache
    local_count: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, by rank. Also waits for them all."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values


@contextlib.contextmanager
def join_processes(device_name: DeviceName) -> Iterator[Processes]:
    device = pick_device(device_name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Processes(device)
        return
    names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    rank, count, local_rank, local_count = (int(os.environ[name]) for name in names)
    if device.type == "cuda":
        device = torch.device("cuda", local_rank)
        torch.cuda.set_device(device)
    if rank:
        logging.getLogger("training").setLevel(logging.ERROR)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(device, rank, count, local_rank, local_count)
    finally:
        distributed.destroy_process_group()
