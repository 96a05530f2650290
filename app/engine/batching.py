"""The inference workers. An idle one starts at once, and batches form while they are busy."""

import contextlib
import math
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field

from app.metrics import Metrics
from app.problems import RefusalError
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.model import Model, Request
from swincap.system.threads import lower_priority

_ORDINARY = 1.2  # times the cost of default options: up to this, a job takes one place in a batch
_SHARES_OF_A_BATCH = 4  # how many lone requests' worth of work one request of many photos gets
_DEFAULTS = Options()


@dataclass
class _Job:
    model: Model
    request: Request
    cost: float
    places: float  # how much of a batch it fills
    future: Future[Caption] = field(default_factory=Future)
    since: float = field(default_factory=time.monotonic)
    turn: float = 0


@dataclass(frozen=True)
class Limits:
    """For workers whose jobs take long."""

    waiting_seconds: float = math.inf  # a job that has waited longer is refused, and not begun
    gathering_seconds: float = math.inf  # a batch that has been encoding longer takes no more jobs
    low_priority: bool = False  # the system gives other threads the cores first
    on_batch: Callable[[float, float], None] = lambda cost, seconds: None


class Batcher:
    """Admission bounds the queue. Cancelling a job's future drops it at its next stage.

    Clients share the workers by self-clocked fair queueing (Golestani, 1994). A job's turn is the
    turn being served, plus its own cost and that of its client's earlier photos. So a cheap request
    passes a costly one, which still comes to be served.
    """

    def __init__(self, workers: int, metrics: Metrics, limits: Limits | None = None) -> None:
        self.failures = 0
        self._metrics, self._limits = metrics, limits or Limits()
        self._queue: dict[Future[Caption], _Job] = {}
        self._turn = 0.0
        self._last_turns = weakref.WeakKeyDictionary[Hashable, float]()
        self._changed = threading.Condition()
        self._closed = False
        self._busy_since: dict[int, float] = {}
        self._workers = [
            threading.Thread(target=self._work, name=f"inference-{n}", daemon=True)
            for n in range(workers)
        ]
        for worker in self._workers:
            worker.start()

    @property
    def waiting(self) -> int:
        """The jobs that no worker has taken yet."""
        return len(self._queue)

    def submit(self, model: Model, request: Request, client: Hashable) -> Future[Caption]:
        cost = model.cost(request.options)
        job = _Job(model, request, cost, max(1, cost / model.cost(_DEFAULTS) / _ORDINARY))
        # Weakly, so that the photo is freed as soon as its answer is, with no collector.
        future = weakref.ref(job.future)
        request.is_cancelled = lambda: (own := future()) is None or own.done()
        job.future.add_done_callback(self._forget)
        with self._changed:
            last = self._last_turns.get(client)
            wait = cost if last is None else cost / _SHARES_OF_A_BATCH
            job.turn = self._last_turns[client] = max(self._turn, last or 0) + wait
            self._queue[job.future] = job
            self._changed.notify()
        return job.future

    def is_well(self, patience: float) -> bool:
        """False if a worker has died, or has been in one call for `patience` seconds."""
        oldest = min(self._busy_since.copy().values(), default=time.monotonic())
        return all(w.is_alive() for w in self._workers) and time.monotonic() - oldest < patience

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join(timeout=5)

    def _forget(self, future: Future[Caption]) -> None:
        with self._changed:
            self._queue.pop(future, None)

    def _work(self) -> None:
        if self._limits.low_priority:
            lower_priority()
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._queue)
            self._run_batch()

    def _run_batch(self) -> None:
        """Take only as much as the encoder runs at once, so that workers share a queue evenly."""
        groups: defaultdict[Model, list[_Job]] = defaultdict(list)
        taken, start = list[_Job](), time.monotonic()
        while jobs := self._take(taken):
            self._apart_on_failure(self._encode, jobs)
            groups[jobs[0].model] += jobs
            taken += jobs
            if time.monotonic() - start > self._limits.gathering_seconds:
                break
        for jobs in groups.values():
            self._apart_on_failure(self._caption, jobs)
        if taken and not any(job.future.cancelled() or job.future.exception() for job in taken):
            self._limits.on_batch(sum(job.cost for job in taken), time.monotonic() - start)

    def _take(self, taken: list[_Job]) -> list[_Job]:
        """The next jobs of one model, while they fit in a batch with those already `taken`."""
        jobs, now = list[_Job](), time.monotonic()
        with self._changed:
            for job in sorted(self._queue.values(), key=lambda job: job.turn):
                if now - job.since > self._limits.waiting_seconds:
                    _fail(job, RefusalError("overloaded", "The queue is slow. Try again shortly."))
                elif not jobs or job.model is jobs[0].model:
                    if len(jobs) == job.model.encoder_batch_size or not _fits(job, taken + jobs):
                        break
                    jobs.append(self._queue.pop(job.future))
                    self._turn = max(self._turn, job.turn)
        for job in jobs:
            self._metrics.stages.labels("queue").observe(now - job.since)
        return jobs

    def _apart_on_failure(self, stage: Callable[[list[_Job]], None], jobs: list[_Job]) -> None:
        """Halve a batch that fails, to find the photo at fault or a size that fits in memory."""
        jobs = [job for job in jobs if not job.future.done()]
        if not jobs:
            return
        self._busy_since[threading.get_ident()] = time.monotonic()
        try:
            stage(jobs)
            return
        except Exception as error:
            if len(jobs) == 1:
                self.failures += 1
                _fail(jobs[0], error)
                return
        finally:
            del self._busy_since[threading.get_ident()]
        # Outside `except`, so that the failed attempt's tensors are already freed.
        self._apart_on_failure(stage, jobs[: len(jobs) // 2])
        self._apart_on_failure(stage, jobs[len(jobs) // 2 :])

    def _encode(self, jobs: list[_Job]) -> None:
        alone = not self._queue and len(self._busy_since) == 1
        with self._metrics.stages.labels("encode").time():
            jobs[0].model.encode([job.request for job in jobs], alone=alone)

    def _caption(self, jobs: list[_Job]) -> None:
        self._metrics.batch_size.observe(len(jobs))
        with self._metrics.stages.labels("search").time():
            for place, caption in jobs[0].model.caption([job.request for job in jobs]):
                with contextlib.suppress(InvalidStateError):  # cancelled meanwhile
                    jobs[place].future.set_result(caption)
        if not all(job.future.done() for job in jobs):
            raise RuntimeError("The model gave no answer for a photo.")


def _fail(job: _Job, error: Exception) -> None:
    with contextlib.suppress(InvalidStateError):
        job.future.set_exception(error)


def _fits(job: _Job, batch: list[_Job]) -> bool:
    """A batch holds its worker to its end, so one with a costly job in it is kept smaller."""
    widest = max(each.places for each in [job, *batch])
    return not batch or (len(batch) + 1) * widest <= job.model.batch_size
