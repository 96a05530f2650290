"""The models being served, kept in step with the store."""

import functools
import logging
import os
import time
import weakref
from pathlib import Path

import torch

from app.metrics import Metrics
from app.settings import Settings
from swincap import store
from swincap.bundle import Bundle, read_bundle
from swincap.encoders import Encoder, open_encoder
from swincap.errors import SwincapError
from swincap.hardware import cache_folder
from swincap.model import Model

Stamp = tuple[Path, frozenset[tuple[str, int, int, int]]]  # a folder, and the state of its files

_SECONDS_BEFORE_RETRY = 60  # a load can fail for a passing reason, such as the network
_log = logging.getLogger(__name__)


class Registry:
    """One thread loads. Others read `models`, which is replaced and never altered.

    A request keeps the model that it started with, so a swap fails none. A built-in model that
    would bring an encoder of its own stays dormant until it is asked for.
    """

    def __init__(
        self, settings: Settings, device: torch.device, threads: int, metrics: Metrics
    ) -> None:
        self._store, self._device, self._metrics = settings.store, device, metrics
        self._cache, self._banned_words = cache_folder(settings.cache_dir), settings.banned_words
        self._open_encoder = functools.partial(
            open_encoder,
            device=device,
            cache=self._cache,
            cuda_graphs=settings.cuda_graphs,
            threads=threads,
        )
        folder = Path(
            os.path.abspath(store.find_model(settings.model, settings.store, self._cache))
        )
        self.default = folder.name
        self._outside = (
            {} if settings.model in store.list_models(self._store) else {self.default: folder}
        )
        self.models: dict[str, Model] = {}
        self.dormant: dict[str, Bundle] = {}
        self._wanted = {self.default}
        self._encoders: weakref.WeakValueDictionary[str, Encoder] = weakref.WeakValueDictionary()
        self._seen: dict[str, Stamp] = {}
        self._loaded: dict[str, Stamp] = {}
        self._failed: dict[str, tuple[Stamp, float]] = {}

    def load_all(self) -> None:
        """Raises if the default model does not load. Any other is logged and left out."""
        self._seen = self._look()
        self._load(self.default, self._seen[self.default])
        self.refresh()

    def wake(self, name: str) -> bool:
        """Ask for a dormant model. False if there is none, or if it has failed to load."""
        if name not in self.dormant:
            return False
        self._wanted.add(name)
        return name not in self._failed

    def refresh(self) -> None:
        """Acts on what two looks in a row agree on, so a copy in progress is not an error."""
        before, self._seen = self._seen, self._look()
        for name in self.models.keys() - before.keys() - self._seen.keys() - {self.default}:
            del self._loaded[name]
            self._publish({other: model for other, model in self.models.items() if other != name})
            _log.info("Model removed", extra={"model": name})
        for name, stamp in self._seen.items():
            asleep = name in self.dormant and name not in self._wanted and _is_built_in(stamp[0])
            if stamp == before.get(name) and stamp != self._loaded.get(name) and not asleep:
                self._try_to_load(name, stamp)

    def _look(self) -> dict[str, Stamp]:
        folders = store.list_models(self._store) | self._outside
        for name, (folder, _) in self._loaded.items():
            # A folder in the store that has lost its manifest is corrupt, and not removed.
            if not _is_built_in(folder) and folder.is_dir():
                folders[name] = folder
        return {name: _stamp(folder) for name, folder in folders.items()}

    def _try_to_load(self, name: str, stamp: Stamp) -> None:
        failed, when = self._failed.get(name, (None, 0.0))
        if failed == stamp and time.monotonic() - when < _SECONDS_BEFORE_RETRY:
            return
        try:
            self._load(name, stamp)
        except Exception as error:
            self._failed[name] = stamp, time.monotonic()
            self._metrics.load_failures.inc()
            details = {"model": name, "cause": str(error), "old_one_serving": name in self.models}
            _log.error(
                "Model not loaded", extra=details, exc_info=not isinstance(error, SwincapError)
            )

    def _load(self, name: str, stamp: Stamp) -> None:
        bundle = read_bundle(stamp[0])
        key = bundle.encoder.fingerprint
        encoder = self._encoders.get(key)
        if encoder is None and _is_built_in(stamp[0]) and name not in self._wanted:
            self.dormant = self.dormant | {name: bundle}
            return
        encoder = encoder or self._open_encoder(bundle.encoder)
        self._encoders[key] = encoder
        model = Model(bundle, encoder, self._banned_words)
        model.warm_up()
        self._loaded[name] = stamp
        self._publish(self.models | {name: model})
        self._wanted.add(name)
        self.dormant = {other: each for other, each in self.dormant.items() if other != name}
        _log.info("Model loaded", extra={"model": name, "digest": bundle.digest})

    def _publish(self, models: dict[str, Model]) -> None:
        self.models = models
        self._metrics.models.clear()
        for model in models.values():
            self._metrics.models.labels(**model.info.model_dump(), device=self._device.type).set(1)


def _is_built_in(folder: Path) -> bool:
    return folder.parent == store.BUILT_IN


def _stamp(folder: Path) -> Stamp:
    try:
        files = {
            path.name: path.stat() for path in folder.iterdir() if not path.name.startswith(".")
        }
    except OSError:  # it is being replaced, or cannot be read; loading it will say which
        files = {}
    return folder, frozenset((n, s.st_ino, s.st_size, s.st_ctime_ns) for n, s in files.items())
