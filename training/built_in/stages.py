"""A stage of a build is run again only when its inputs change."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
from torch import Tensor

from swincap.system.atomic import partial_of

Tensors = dict[str, Tensor]

_log = logging.getLogger(__name__)


def key_of(*inputs: object) -> str:
    """Each input's `repr` must say all of it."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def stage(runs: Path, name: str, key: str, work: Callable[[], Tensors]) -> Tensors:
    if not (file := runs / f"{name}-{key}.safetensors").exists():
        _log.info("Making %s.", name)
        data = safetensors.torch.save({k: v.contiguous() for k, v in work().items()})
        runs.mkdir(parents=True, exist_ok=True)
        with partial_of(file) as partial:
            partial.write_bytes(data)
            partial.replace(file)
    return safetensors.torch.load_file(file)
