"""The inference workers. An idle one starts at once, and batches form while they are busy."""

import contextlib
import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field

import torch
from torch import Tensor

from app.metrics import Metrics
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.images import Photo
from swincap.pipeline import Pipeline


@dataclass
class _Job:
    model: Pipeline
    photo: Photo
    options: Options
    future: Future[Caption] = field(default_factory=Future)
    since: float = field(default_factory=time.monotonic)
    features: Tensor = field(init=False)


class Batcher:
    """Admission bounds the queue. Cancelling a job's future drops it at its next stage."""

    def __init__(self, workers: int, metrics: Metrics) -> None:
        self.failures = 0
        self._metrics = metrics
        self._queue: dict[Future[Caption], _Job] = {}  # in order of arrival
        self._changed = threading.Condition()
        self._closed = False
        self._busy_since: dict[int, float] = {}
        self._workers = [
            threading.Thread(target=self._work, name=f"inference-{n}", daemon=True)
            for n in range(workers)
        ]
        for worker in self._workers:
            worker.start()

    def submit(self, model: Pipeline, photo: Photo, options: Options) -> Future[Caption]:
        job = _Job(model, photo, options)
        job.future.add_done_callback(self._forget)
        with self._changed:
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
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
            self._run_batch()

    def _run_batch(self) -> None:
        """Take only as much as the encoder runs at once, so that workers share a queue evenly."""
        groups: defaultdict[tuple[Pipeline, Options], list[_Job]] = defaultdict(list)
        taken = 0
        while jobs := self._take():
            self._apart_on_failure(self._encode, jobs)
            for job in jobs:
                groups[job.model, job.options].append(job)
            taken += len(jobs)
            if taken >= jobs[0].model.batch_size:
                break
        for jobs in groups.values():
            self._apart_on_failure(self._search, jobs)

    def _take(self) -> list[_Job]:
        with self._changed:
            if not self._queue:
                return []
            encoder = next(iter(self._queue.values())).model.encoder
            alike = (job for job in self._queue.values() if job.model.encoder is encoder)
            jobs = list(itertools.islice(alike, encoder.batch_size))
            for job in jobs:
                del self._queue[job.future]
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
