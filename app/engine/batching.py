"""The inference workers. An idle one starts at once, and batches form while they are busy."""

import contextlib
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field

import torch
from torch import Tensor

from app.metrics import Metrics
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.images import Photo
from swincap.pipeline import Pipeline

_BEAMS_AN_ENCODING = 12  # searching with this many beams costs about what encoding a photo does
_ORDINARY = 1.5  # a cost that a photo with default options stays under
_SHARES_OF_A_BATCH = 4  # how many lone requests' worth of work one request of many photos gets


@dataclass
class _Job:
    model: Pipeline
    photo: Photo
    options: Options
    future: Future[Caption] = field(default_factory=Future)
    since: float = field(default_factory=time.monotonic)
    turn: float = 0
    features: Tensor = field(init=False)

    @property
    def cost(self) -> float:
        """In encodings of a photo."""
        beams = self.model.writer.beam_size(self.options) * self.options.num_captions
        return 1 + beams / _BEAMS_AN_ENCODING

    @property
    def is_long(self) -> bool:
        return self.model.encoder.device.type == "cpu" and self.cost > 4 * _ORDINARY


class Batcher:
    """Admission bounds the queue. Cancelling a job's future drops it at its next stage.

    Requests share the workers by self-clocked fair queueing (Golestani, 1994): a job's turn is the
    turn being served, plus its cost and that of its request's earlier photos. So a cheap request
    passes a costly one, which still comes to be served. While every worker is held by a long job,
    a spare one serves the others.
    """

    def __init__(self, workers: int, metrics: Metrics) -> None:
        self.failures = 0
        self._metrics = metrics
        self._queue: dict[Future[Caption], _Job] = {}
        self._turn = 0.0
        self._not_held = workers  # by a long job
        self._last_turns = weakref.WeakKeyDictionary[Hashable, float]()
        self._changed = threading.Condition()
        self._closed = False
        self._busy_since: dict[int, float] = {}
        self._workers = [
            threading.Thread(
                target=self._work, args=[n == workers], name=f"inference-{n}", daemon=True
            )
            for n in range(workers + 1)
        ]
        for worker in self._workers:
            worker.start()

    def submit(
        self, model: Pipeline, photo: Photo, options: Options, request: Hashable
    ) -> Future[Caption]:
        job = _Job(model, photo, options)
        job.future.add_done_callback(self._forget)
        with self._changed:
            last = self._last_turns.get(request)
            wait = job.cost if last is None else job.cost / _SHARES_OF_A_BATCH
            job.turn = self._last_turns[request] = max(self._turn, last or 0) + wait
            self._queue[job.future] = job
            self._changed.notify_all()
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

    def _work(self, spare: bool) -> None:
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting(spare))
            self._run_batch(spare)

    def _waiting(self, spare: bool) -> list[_Job]:
        if spare and self._not_held:
            return []
        return [job for job in self._queue.values() if not (spare and job.is_long)]

    def _run_batch(self, spare: bool) -> None:
        """Take only as much as the encoder runs at once, so that workers share a queue evenly."""
        groups: defaultdict[tuple[Pipeline, Options], list[_Job]] = defaultdict(list)
        taken: list[_Job] = []
        while jobs := self._take(taken, spare):
            self._apart_on_failure(self._encode, jobs)
            for job in jobs:
                groups[job.model, job.options].append(job)
            taken += jobs
        for jobs in groups.values():
            self._apart_on_failure(self._search, jobs)
        with self._changed:
            self._not_held += sum(job.is_long for job in taken)

    def _take(self, taken: list[_Job], spare: bool) -> list[_Job]:
        """The next jobs of one encoder, while they fit in a batch with those already `taken`."""
        jobs: list[_Job] = []
        with self._changed:
            waiting = sorted(self._waiting(spare), key=lambda job: job.turn)
            for job in (each for each in waiting if each.model.encoder is waiting[0].model.encoder):
                if len(jobs) == job.model.encoder.batch_size or not _fits(job, taken + jobs):
                    break
                jobs.append(self._queue.pop(job.future))
                self._turn = max(self._turn, job.turn)
                if job.is_long:
                    self._not_held -= 1
                    self._changed.notify_all()
        for job in jobs:
            self._metrics.stages.labels("queue").observe(time.monotonic() - job.since)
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
                with contextlib.suppress(InvalidStateError):  # cancelled meanwhile
                    jobs[0].future.set_exception(error)
                return
        finally:
            del self._busy_since[threading.get_ident()]
        # Outside `except`, so that the failed attempt's tensors are already freed.
        self._apart_on_failure(stage, jobs[: len(jobs) // 2])
        self._apart_on_failure(stage, jobs[len(jobs) // 2 :])

    def _encode(self, jobs: list[_Job]) -> None:
        alone = not self._queue and len(self._busy_since) == 1
        with self._metrics.stages.labels("encode").time():
            features = jobs[0].model.encoder([job.photo.pixels for job in jobs], alone=alone)
        for job, grid in zip(jobs, features, strict=True):
            job.features = grid

    def _search(self, jobs: list[_Job]) -> None:
        features = torch.stack([job.features for job in jobs])
        with self._metrics.stages.labels("search").time():
            captions = jobs[0].model.describe(
                [job.photo for job in jobs], features, jobs[0].options
            )
        self._metrics.batch_size.observe(len(jobs))
        for job, caption in zip(jobs, captions, strict=True):
            with contextlib.suppress(InvalidStateError):
                job.future.set_result(caption)


def _fits(job: _Job, batch: list[_Job]) -> bool:
    """A batch holds its worker to its end. So a long job is a batch alone."""
    most = max(each.cost for each in [job, *batch])
    if any(each.is_long for each in [job, *batch]):
        return not batch
    return not batch or (len(batch) + 1) * max(1, most / _ORDINARY) <= job.model.batch_size
