"""How much costly work has been accepted, and whether more of it could be answered in time."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator

from app.problems import RefusalError

_FIRST_GUESS = 0.05  # seconds of one worker for each unit of cost, until some have been measured
_WEIGHT_OF_THE_LATEST = 0.3


class Backlog:
    """`reserve` runs on the event loop, and `observe` on any thread."""

    def __init__(self, workers: int, most_seconds: float, most_photos: int) -> None:
        self._workers, self._most_seconds, self._most_photos = workers, most_seconds, most_photos
        self._pace: float | None = None
        self._cost, self._photos = 0.0, Counter[Hashable]()

    def observe(self, cost: float, seconds: float) -> None:
        """One worker has taken this long over work of this cost."""
        latest = seconds / cost
        usual = self._pace or latest
        self._pace = usual + _WEIGHT_OF_THE_LATEST * (latest - usual)

    @contextlib.contextmanager
    def reserve(self, cost: float, client: Hashable) -> Iterator[None]:
        """A photo always gets in when there are no others, however long it may take.

        The limit on photos leaves places in the service's queue for cheap requests. It does not
        hold against a client that is alone, whose batch has its places already.
        """
        seconds = (self._cost + cost) * (self._pace or _FIRST_GUESS) / self._workers
        total = self._photos.total()
        crowded = total >= self._most_photos and total > self._photos[client]
        if crowded or (total and seconds > self._most_seconds):
            raise RefusalError(
                "overloaded", "Too much slow work is waiting to answer in time. Try again shortly."
            )
        self._cost += cost
        self._photos[client] += 1
        try:
            yield
        finally:
            self._cost -= cost
            self._photos -= Counter([client])
