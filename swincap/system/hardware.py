"""What this process may really use: cores, a device and a cache folder."""

import os
from pathlib import Path
from typing import Literal, TypeAlias

import loky
import platformdirs
import torch

from swincap.errors import InvalidOptionError

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]
Backend: TypeAlias = Literal["eager", "onnx", "cuda-graph"]  # what runs a module on its device


def usable_cores() -> int:
    """Follows CPU affinity and a container's CPU limit, which `os.cpu_count` does not."""
    return int(loky.cpu_count())


def pick_device(name: DeviceName) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InvalidOptionError(f"The device must be auto, cpu or cuda, not {name!r}.")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if name == "cuda":
        raise InvalidOptionError("PyTorch finds no CUDA device here. Use the device cpu or auto.")
    return torch.device("cpu")


def cache_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(
        given or os.environ.get("SWINCAP_CACHE_DIR") or platformdirs.user_cache_dir("swincap")
    )


def precision_on(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32
