"""Work through a long stream on several threads, in steady memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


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
