"""The models being served, kept in step with the store."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from app.engine.store_watcher import Stamp, StoreWatcher
from app.metrics import Metrics
from app.settings import Settings
from swincap.bundles import store
from swincap.bundles.choice import choose_model, first_that_writes
from swincap.bundles.manifest import Summary
from swincap.bundles.reading import read_summary
from swincap.errors import SwincapError
from swincap.model import Model, checked
from swincap.models.factory import open_model
from swincap.models.host import Host
from swincap.system.hardware import return_free_memory

_SECONDS_BEFORE_RETRY = 60  # a load can fail for a passing reason, such as the network
_log = logging.getLogger(__name__)


@dataclass
class _Entry:
    """All that is known under one name."""

    summary: Summary | None = None
    model: Model | None = None
    stamp: Stamp | None = None  # of the model
    wanted: bool = False
    asked_again: bool = False  # since it failed
    failure: tuple[Stamp, float] | None = None  # what last failed to load, and when
    loader: threading.Thread | None = None

    @property
    def is_loading(self) -> bool:
        return bool(self.loader and self.loader.is_alive())


class Registry:
    """One thread looks at the store, and each model loads on a thread of its own.

    So one model's download holds up no other. A request keeps the model that it started with, so a
    swap fails none. A built-in model other than the default stays dormant until it is asked for.
    """

    def __init__(
        self,
        settings: Settings,
        host: Host,
        metrics: Metrics,
        on_warm_up: Callable[[Model, float], None],
    ) -> None:
        """`on_warm_up` is told how many seconds each model's first caption took."""
        self._host, self._metrics, self._on_warm_up = host, metrics, on_warm_up
        named = settings.model if "model" in settings.model_fields_set else None
        default = choose_model(named, settings.language, settings.store, host.cache)
        self._watcher = StoreWatcher(settings.store, str(default), host.cache)
        self.default = self._watcher.default
        self._entries = {self.default: _Entry(wanted=True)}
        self._built_in = list(store.list_models())
        self._reporting = threading.Lock()

    @property
    def models(self) -> dict[str, Model]:
        """Those that are loaded."""
        return {name: each.model for name, each in self._entries.copy().items() if each.model}

    @property
    def summaries(self) -> dict[str, Summary]:
        """Of those that are loaded or dormant, by name."""
        return {name: e.summary for name, e in sorted(self._entries.copy().items()) if e.summary}

    def writing(self, language: str) -> str:
        """The default model if it writes that language, then a built-in one, then the store's."""
        summaries, order = self.summaries, [self.default, *self._built_in]
        heads = {name: summaries[name].head for name in (*order, *summaries) if name in summaries}
        return first_that_writes(language, heads)

    def load_all(self) -> None:
        """Raises if the default model does not load. Any other is logged and left out."""
        self._watcher.look({})
        self._load(self.default, self._entries[self.default], self._watcher.latest[self.default])
        for loader in self.refresh():
            loader.join()

    def wake(self, name: str) -> bool:
        """Say that a request wants this model. True if it is not loaded, and a load is coming."""
        if (entry := self._entries.get(name)) is None:
            return False
        if entry.failure and time.monotonic() - entry.failure[1] >= _SECONDS_BEFORE_RETRY:
            entry.asked_again = True
        if entry.model or not entry.summary:
            return False
        entry.wanted = True
        return entry.failure is None or entry.asked_again

    def refresh(self) -> list[threading.Thread]:
        """Returns the loads that it has begun."""
        loaded = {name: entry.stamp for name, entry in self._entries.items() if entry.stamp}
        (settled, gone), begun = self._watcher.look(loaded), []
        for name in gone - {self.default}:
            del self._entries[name]
            self._report()
            _log.info("Model removed", extra={"model": name})
        for name, stamp in settled.items():
            entry = self._entries.setdefault(name, _Entry())
            if entry.is_loading or stamp == entry.stamp:
                continue
            has_failed = entry.failure and entry.failure[0] == stamp and not entry.asked_again
            is_dormant = entry.summary and not entry.wanted and stamp.is_built_in
            if not (has_failed or is_dormant):
                entry.loader = threading.Thread(
                    target=self._try_to_load, args=(name, entry, stamp), name="load", daemon=True
                )
                entry.loader.start()
                begun.append(entry.loader)
        return begun

    def _try_to_load(self, name: str, entry: _Entry, stamp: Stamp) -> None:
        try:
            self._load(name, entry, stamp)
        except Exception as error:
            entry.failure, entry.asked_again = (stamp, time.monotonic()), False
            self._metrics.load_failures.inc()
            details = {"model": name, "cause": str(error), "old_one_serving": bool(entry.model)}
            _log.error(
                "Model not loaded", extra=details, exc_info=not isinstance(error, SwincapError)
            )

    def _load(self, name: str, entry: _Entry, stamp: Stamp) -> None:
        if stamp.is_built_in and not entry.wanted:
            entry.summary = read_summary(stamp.folder)
            return
        model = open_model(stamp.folder, self._host)
        start = time.monotonic()
        self._on_warm_up(checked(model), time.monotonic() - start)
        entry.model, entry.summary, entry.stamp = model, model.summary, stamp
        entry.wanted, entry.failure, entry.asked_again = True, None, False
        self._report()
        return_free_memory()
        _log.info("Model loaded", extra={"model": name, "digest": model.summary.digest})

    def _report(self) -> None:
        with self._reporting:
            self._metrics.models.clear()
            for model in self.models.values():
                labels = model.summary.info.model_dump() | {"device": self._host.device.type}
                self._metrics.models.labels(**labels).set(1)
