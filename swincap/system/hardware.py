"""What this process may really use: cores, memory, a device and a cache folder."""

import ctypes
import logging
import os
import sys
from pathlib import Path
from typing import Literal, TypeAlias

import loky
import platformdirs
import torch

from swincap.errors import InvalidOptionError

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]
Backend: TypeAlias = Literal["eager", "onnx", "cuda-graph"]  # what runs a module on its device

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_LARGE, _KEPT = 2**21, 2**24  # bytes


def usable_cores() -> int:
    """Follows CPU affinity and a container's CPU limit, which `os.cpu_count` does not."""
    return int(loky.cpu_count())


def has_amx() -> bool:
    """Whether the CPU has Intel's matrix unit, for both bfloat16 and int8."""
    found = torch.cpu.get_capabilities()
    return bool(found.get("amx_bf16") and found.get("amx_int8"))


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


def cpu_training_precision() -> torch.dtype | None:
    """bfloat16, where the CPU has instructions for it."""
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def return_large_blocks() -> None:
    """Have glibc give large freed blocks back to the system. Elsewhere this does nothing.

    By default it learns to keep blocks of up to 32 MiB, so a burst of uploads would never leave.
    """
    _call_libc("mallopt", _M_MMAP_THRESHOLD, _LARGE)
    _call_libc("mallopt", _M_TRIM_THRESHOLD, _KEPT)


def keep_large_blocks() -> None:
    """Have glibc keep all freed blocks, which saves a training step from faulting them in anew."""
    _call_libc("mallopt", _M_MMAP_MAX, 0)
    _call_libc("mallopt", _M_TRIM_THRESHOLD, -1)


def return_free_memory() -> None:
    _call_libc("malloc_trim", 0)


def _call_libc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
