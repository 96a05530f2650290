"""The parts behind the routes, and their life: loading, ready, draining or broken."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future

from app.engine.batching import Batcher
from app.engine.image_decoding import ImageDecoder, Result
from app.engine.registry import Registry
from app.http.admission import Admission, Ticket
from app.http.uploads import Upload
from app.metrics import Metrics
from app.problems import RefusalError, refusal_for
from app.settings import Settings
from swincap.bundles.bundle import Summary
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.errors import ModelError
from swincap.images import Photo
from swincap.pipeline import Pipeline
from swincap.system.hardware import pick_device, usable_cores
from swincap.system.threads import share_cores

_STUCK_SECONDS = 120  # in one call to a model
_WAKE_CHECKS = 100  # a tenth of a second apart, while a dormant model loads
_log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = metrics = Metrics()
        self.device = pick_device(settings.device)
        threads = settings.threads or usable_cores()
        self.registry = Registry(settings, self.device, threads, metrics)
        self.admission = Admission(settings.max_queue, settings.upload_memory * 2**20)
        self.loaded: Future[None] = Future()  # holds the error if the default model cannot load
        self.draining = False
        self._broken = False
        self._stopping = False
        self._wanted = threading.Event()  # the keeper of the models need not wait for its next look
        self._keeper = threading.Thread(target=self._keep_models, name="models", daemon=True)
        share_cores(among="photos")
        self._images = ImageDecoder(threads, metrics)
        self._batcher = Batcher(threads if self.device.type == "cpu" else 1, metrics)
        metrics.queue_depth.set_function(lambda: self.admission.photos)
        metrics.upload_bytes.set_function(lambda: self.admission.bytes)
        metrics.ready.set_function(lambda: self.state == "ready")

    def start(self) -> None:
        """Returns at once, so that liveness can be answered while the models load."""
        self._keeper.start()

    def close(self) -> None:
        self._stopping = True
        self._wanted.set()
        self._batcher.close()
        self._images.close()
        if self._keeper.is_alive():
            self._keeper.join(timeout=5)

    @property
    def is_well(self) -> bool:
        """False when only a restart is likely to help."""
        return not self._broken and self._batcher.is_well(
            max(_STUCK_SECONDS, self.settings.request_timeout)
        )

    @property
    def state(self) -> str:
        if self.draining:
            return "draining"
        if not self.loaded.done():
            return "loading"
        return "ready" if self.is_well and not self.loaded.exception() else "broken"

    async def model(self, name: str | None) -> Pipeline:
        """Also while draining, since a load balancer goes on sending for a moment."""
        registry, name = self.registry, name or self.registry.default
        for _ in range(_WAKE_CHECKS):
            if not registry.wake(name):
                break
            self._wanted.set()
            await asyncio.sleep(0.1)
        if model := registry.models.get(name):
            return model
        if name in registry.dormant and not registry.wake(name):
            raise RefusalError("not_ready", f"The model {name} did not load. The log says why.")
        raise self._absent(name)

    def known(self, name: str | None) -> Pipeline | Summary:
        """Loaded or not, for what its manifest says."""
        registry, name = self.registry, name or self.registry.default
        if model := (registry.dormant | registry.models).get(name):
            return model
        raise self._absent(name)

    async def caption(
        self, upload: Upload, ticket: Ticket, model: Pipeline, options: Options
    ) -> Caption:
        name, metrics = model.info.name, self.metrics
        try:
            photo = await self.photo(upload, ticket, model.image_size)
            result = await asyncio.wrap_future(self._batcher.submit(model, photo, options, ticket))
        except Exception as error:
            refusal = refusal_for(error)
            metrics.failed.labels(
                name, refusal.problem.code if refusal else "inference_failed"
            ).inc()
            raise
        metrics.captioned.labels(name).inc()
        metrics.low_confidence.labels(name).inc(result.low_confidence)
        return result

    async def photo(self, upload: Upload, ticket: Ticket, size: int) -> Photo:
        held = len(upload.data)
        photo = await self._images.photo(upload, size, ticket)
        ticket.decoded(held)
        return photo

    async def aside(self, work: Callable[[], Result]) -> Result:
        """Other work that is too slow for the event loop."""
        return await self._images.ordinary.run(work)

    def _absent(self, name: str) -> RefusalError:
        registry = self.registry
        if name in registry.dormant or not self.loaded.done() or not registry.models:
            return RefusalError("not_ready", "The model is still loading.")
        names = ", ".join(sorted(registry.models | registry.dormant))
        return RefusalError("unknown_model", f"No model has that name. The models are: {names}.")

    def _keep_models(self) -> None:
        try:
            self.registry.load_all()
        except Exception as error:
            self.loaded.set_exception(error)
            return
        self.loaded.set_result(None)
        _log.info("Ready", extra={"models": list(self.registry.models), "device": self.device.type})
        failures, complaint = 0, ""
        while True:
            self._wanted.wait(self.settings.reload_seconds)
            self._wanted.clear()
            if self._stopping:
                return
            if self._broken or failures != self._batcher.failures:
                failures = self._batcher.failures
                self._broken = not self._default_answers()
            try:
                self.registry.refresh()
                complaint = ""
            except (ModelError, OSError) as error:  # the store has gone; what is loaded stays
                if complaint != (complaint := str(error)):
                    _log.error("Store not readable", extra={"cause": complaint})

    def _default_answers(self) -> bool:
        """Tells one photo's failure from a device that has stopped working."""
        try:
            self.registry.models[self.registry.default].warm_up()
        except ModelError as error:
            if not self._broken:
                _log.error("The default model is broken", extra={"cause": str(error)})
            return False
        return True
