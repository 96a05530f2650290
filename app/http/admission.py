"""Who gets in: a bound on photos waiting, and on the bytes of uploads in memory.

A request takes a place in the queue only once its body is here, and is charged for bytes only
as they arrive. So a client that declares much and sends little holds next to nothing.
Everything here runs on the event loop.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

from app.problems import RefusalError

_CONNECTION_COST = 128 * 2**10  # bytes: the buffers of a request with no body yet
_PROGRESS = 32 * 2**10  # when memory is short, an upload must deliver this many bytes...
_PATIENCE = 1.0  # ...in this many seconds, or give way
_TURNS, _TURN_SECONDS = 12, 0.004  # of the event loop, before a full queue refuses
_FLOOD_SECONDS = 1.0  # of refusals, with no gap as long


class Admission:
    def __init__(self, max_photos: int, max_bytes: int) -> None:
        self.max_photos, self.max_bytes = max_photos, max_bytes
        self.max_body = max_bytes - _CONNECTION_COST
        self.photos = self.bytes = 0
        self._refusing = 0.0, 0.0  # when the latest run of refusals began, and its last
        self.uploading: dict[Ticket, float] = {}  # when each last made progress, oldest first

    @property
    def is_flooded(self) -> bool:
        first, last = self._refusing
        return time.monotonic() - last < _FLOOD_SECONDS < last - first

    @contextlib.contextmanager
    def admit(self, declared_bytes: int) -> Iterator["Ticket"]:
        """Refuses before any of the body is read, where there is plainly no room."""
        self.check_places(1)
        self.make_room(declared_bytes + _CONNECTION_COST)
        ticket = Ticket(self)
        try:
            yield ticket
        finally:
            ticket.close()

    async def settle(self, photos: int) -> None:
        """A queue may be full of clients that have left. The loop takes a few turns to see that.

        Under a lasting flood it has had them, and a refusal should cost as little as it can.
        """
        for _ in range(0 if self.is_flooded else _TURNS):
            if self._has_places(photos):
                return
            await asyncio.sleep(_TURN_SECONDS)

    def check_places(self, photos: int) -> None:
        if not self._has_places(photos):
            (first, last), now = self._refusing, time.monotonic()
            self._refusing = first if now - last < _FLOOD_SECONDS else now, now
            raise RefusalError("overloaded", "The queue is full. Try again shortly.")

    def make_room(self, size: int) -> None:
        while self.bytes + size > self.max_bytes:
            slowest = next(iter(self.uploading), None)
            if slowest is None or time.monotonic() - self.uploading[slowest] < _PATIENCE:
                raise RefusalError("overloaded", "Too many uploads at once. Try again shortly.")
            slowest.close()
            slowest.on_evicted()

    def _has_places(self, photos: int) -> bool:
        return self.photos + min(photos, self.max_photos) <= self.max_photos


class Ticket:
    """One request's share."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._photos = self._unmarked = 0
        self._bytes = _CONNECTION_COST
        admission.bytes += self._bytes
        admission.uploading[self] = time.monotonic()
        self.on_evicted: Callable[[], object] = lambda: None

    def received(self, size: int) -> None:
        admission = self._admission
        self._unmarked += size
        if self._unmarked >= _PROGRESS and self in admission.uploading:
            del admission.uploading[self]  # so that it goes last
            admission.uploading[self], self._unmarked = time.monotonic(), 0
        admission.make_room(size)
        if self not in admission.uploading:
            raise TimeoutError  # it gave way
        self._bytes += size
        admission.bytes += size

    def enqueue(self, photos: int) -> None:
        """A batch larger than the whole queue gets in when the queue is empty."""
        admission = self._admission
        admission.uploading.pop(self, None)
        photos = min(photos, admission.max_photos)
        admission.check_places(photos)
        self._photos = photos
        admission.photos += photos

    def decoded(self, size: int) -> None:
        size = min(size, self._bytes)
        self._bytes -= size
        self._admission.bytes -= size

    def close(self) -> None:
        self._admission.uploading.pop(self, None)
        self.decoded(self._bytes)
        self._admission.photos -= self._photos
        self._photos = 0
