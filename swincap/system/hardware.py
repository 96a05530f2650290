"""What this process may really use: cores, a device and a cache folder."""

import logging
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
    if name == "cpu":
        return torch.device("cpu")
    cause = "PyTorch finds no CUDA device here"
    if torch.cuda.is_available():  # also true of a card too old for this build of PyTorch
        try:
            return torch.ones(1, device="cuda").add(1).device
        except RuntimeError as error:
            cause = f"This PyTorch cannot run on the GPU ({str(error).splitlines()[0]})"
            if name == "auto":
                logging.getLogger(__name__).warning("%s, so the CPU is used.", cause)
    if name == "cuda":
        raise InvalidOptionError(f"{cause}. Use the device cpu or auto.")
    return torch.device("cpu")


def cache_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(
        given or os.environ.get("SWINCAP_CACHE_DIR") or platformdirs.user_cache_dir("swincap")
    )


def precision_on(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32
