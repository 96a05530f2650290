"""How the cores are shared: PyTorch's own threads, and long streams of work."""

import contextlib
import functools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Literal, TypeVar

import torch

from swincap.system.hardware import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def share_cores(*, among: Literal["photos", "operations"]) -> None:
    """The one place that sets PyTorch's threads. Commands call it, and the library never does.

    Captioning gives each core photos of its own. Training spreads each operation over the cores.
    """
    most = min(_threads_at_start(), usable_cores())
    torch.set_num_threads(1 if among == "photos" else most)


@functools.cache
def _threads_at_start() -> int:
    """PyTorch's own choice, which follows OMP_NUM_THREADS."""
    return torch.get_num_threads()


def lower_priority() -> None:
    """Of the calling thread, which then gets about a quarter of a core that another wants.

    Only Linux has a priority for each thread.
    """
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(5)


def map_chunks(
    work: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item], size: int, threads: int
) -> Iterator[Result]:
    """Results come in order. Unlike `Executor.map`, this reads only a few chunks ahead."""
    stream = iter(items)
    pending: deque[Future[Iterable[Result]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        while chunk := list(islice(stream, size)):
            pending.append(pool.submit(work, chunk))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
