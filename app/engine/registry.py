"""The models being served, kept in step with the store."""

import logging
import time
from dataclasses import dataclass

import torch

from app.engine.loader import Loader
from app.engine.store_watcher import Stamp, StoreWatcher
from app.metrics import Metrics
from app.settings import Settings
from swincap.bundles.bundle import Summary
from swincap.bundles.reading import read_bundle, read_summary
from swincap.errors import SwincapError
from swincap.pipeline import Pipeline
from swincap.system.hardware import cache_folder
from swincap.system.memory import return_free_memory

_SECONDS_BEFORE_RETRY = 60  # a load can fail for a passing reason, such as the network
_log = logging.getLogger(__name__)


@dataclass
class _Entry:
    """All that is known under one name."""

    model: Pipeline | Summary | None = None  # a summary is of a dormant one
    stamp: Stamp | None = None  # of the pipeline
    wanted: bool = False
    asked_again: bool = False  # since it failed
    failure: tuple[Stamp, float] | None = None  # what last failed to load, and when


class Registry:
    """One thread loads, and others read.

    A request keeps the model that it started with, so a swap fails none. A built-in model other
    than the default stays dormant until it is asked for.
    """

    def __init__(
        self, settings: Settings, device: torch.device, threads: int, metrics: Metrics
    ) -> None:
        self._device, self._metrics = device, metrics
        self._loader = Loader(settings, device, threads)
        self._watcher = StoreWatcher(
            settings.store, settings.model, cache_folder(settings.cache_dir)
        )
        self.default = self._watcher.default
        self._entries = {self.default: _Entry(wanted=True)}

    @property
    def models(self) -> dict[str, Pipeline]:
        entries = self._entries.copy().items()
        return {name: model for name, each in entries if isinstance(model := each.model, Pipeline)}

    @property
    def dormant(self) -> dict[str, Summary]:
        entries = self._entries.copy().items()
        return {name: model for name, each in entries if isinstance(model := each.model, Summary)}

    def load_all(self) -> None:
        """Raises if the default model does not load. Any other is logged and left out."""
        self._watcher.look({})
        self._load(self.default, self._watcher.latest[self.default])
        self.refresh()

    def wake(self, name: str) -> bool:
        """Say that a request wants this model. True if it is dormant, and a load is on its way."""
        if (entry := self._entries.get(name)) is None:
            return False
        if entry.failure and time.monotonic() - entry.failure[1] >= _SECONDS_BEFORE_RETRY:
            entry.asked_again = True
        if not isinstance(entry.model, Summary):
            return False
        entry.wanted = True
        return entry.failure is None or entry.asked_again

    def refresh(self) -> None:
        loaded = {name: entry.stamp for name, entry in self._entries.items() if entry.stamp}
        settled, gone = self._watcher.look(loaded)
        for name in gone - {self.default}:
            del self._entries[name]
            self._report()
            _log.info("Model removed", extra={"model": name})
        for name, stamp in settled.items():
            entry = self._entries.setdefault(name, _Entry())
            asleep = isinstance(entry.model, Summary) and not entry.wanted and stamp.is_built_in
            if stamp != entry.stamp and not asleep:
                self._try_to_load(name, stamp)

    def _try_to_load(self, name: str, stamp: Stamp) -> None:
        entry = self._entries[name]
        if entry.failure and entry.failure[0] == stamp and not entry.asked_again:
            return
        try:
            self._load(name, stamp)
        except Exception as error:
            entry.failure, entry.asked_again = (stamp, time.monotonic()), False
            self._metrics.load_failures.inc()
            details = {"model": name, "cause": str(error), "old_one_serving": name in self.models}
            _log.error(
                "Model not loaded", extra=details, exc_info=not isinstance(error, SwincapError)
            )

    def _load(self, name: str, stamp: Stamp) -> None:
        if stamp.is_built_in and not (entry := self._entries[name]).wanted:
            entry.model = read_summary(stamp.folder)
            return
        bundle = read_bundle(stamp.folder)
        self._entries[name] = _Entry(self._loader.load(bundle), stamp, wanted=True)
        self._report()
        return_free_memory()
        _log.info("Model loaded", extra={"model": name, "digest": bundle.digest})

    def _report(self) -> None:
        self._metrics.models.clear()
        for model in self.models.values():
            self._metrics.models.labels(**model.info.model_dump(), device=self._device.type).set(1)
