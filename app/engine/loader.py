"""Bundles to warmed-up pipelines, which share an encoder where they have the same one."""

import weakref

import torch

from app.settings import Settings
from swincap.bundles.bundle import Bundle
from swincap.encoders.factory import open_encoder
from swincap.encoders.protocol import Encoder
from swincap.pipeline import Pipeline
from swincap.system.hardware import cache_folder


class Loader:
    def __init__(self, settings: Settings, device: torch.device, threads: int) -> None:
        self._settings, self._device, self._threads = settings, device, threads
        self._encoders: weakref.WeakValueDictionary[str, Encoder] = weakref.WeakValueDictionary()

    def load(self, bundle: Bundle) -> Pipeline:
        settings, key = self._settings, bundle.encoder.fingerprint
        encoder = self._encoders.get(key) or open_encoder(
            bundle.encoder,
            self._device,
            cache_folder(settings.cache_dir),
            cuda_graphs=settings.cuda_graphs,
            threads=self._threads,
        )
        self._encoders[key] = encoder
        pipeline = Pipeline(bundle, encoder, settings.banned_words)
        pipeline.warm_up()
        return pipeline
