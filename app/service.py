"""The parts behind the routes, and their life: loading, ready, draining or broken."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future

from PIL import Image

from app.engine.backlog import Backlog
from app.engine.batching import Batcher, Limits
from app.engine.image_decoding import ImageDecoder, Result
from app.engine.registry import Registry
from app.http.admission import Admission, Ticket
from app.http.uploads import Upload
from app.metrics import Metrics
from app.problems import RefusalError, refusal_for
from app.settings import Settings
from swincap.bundles.choice import check_language
from swincap.bundles.manifest import Summary
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.errors import ModelError
from swincap.images import Photo
from swincap.model import Model, Request, checked
from swincap.models.host import Host
from swincap.system.hardware import cache_folder, pick_device, usable_cores
from swincap.system.threads import share_cores

_STUCK_SECONDS = 120  # in one call to a model
_WAKE_CHECKS = 100  # a tenth of a second apart, while a dormant model loads
_COSTLY = 6  # in passes through Swin-T. A photo of this cost goes to workers of its own
# Shares of the request timeout. Costly work is accepted while it looks like taking no more than
# the first, and is refused after all if it has waited for the second. The third bounds its batches.
_BACKLOG, _WAITING, _GATHERING = 0.5, 0.6, 0.12
_log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = metrics = Metrics()
        self.device = pick_device(settings.device)
        threads = settings.threads or usable_cores()
        host = Host(
            self.device,
            cache_folder(settings.cache_dir),
            settings.banned_words,
            cuda_graphs=settings.cuda_graphs,
            threads=threads,
        )
        self.registry = Registry(settings, host, metrics, self._note_warm_up)
        self.admission = Admission(settings.max_queue, settings.upload_memory * 2**20)
        self.loaded: Future[None] = Future()  # holds the error if the default model cannot load
        self.draining = False
        self._broken = False
        self._stopping = False
        self._wanted = threading.Event()  # the keeper of the models need not wait for its next look
        self._keeper = threading.Thread(target=self._keep_models, name="models", daemon=True)
        share_cores(among="photos")
        self._images = ImageDecoder(threads, metrics)
        workers, timeout = threads if self.device.type == "cpu" else 1, settings.request_timeout
        self._backlog = Backlog(workers, _BACKLOG * timeout, settings.max_queue // 2)
        limits = Limits(_WAITING * timeout, _GATHERING * timeout, True, self._backlog.observe)
        self._cheap, self._costly = Batcher(workers, metrics), Batcher(workers, metrics, limits)
        metrics.queue_depth.set_function(lambda: self.admission.photos)
        metrics.upload_bytes.set_function(lambda: self.admission.bytes)
        metrics.ready.set_function(lambda: self.state == "ready")

    def start(self) -> None:
        """Returns at once, so that liveness can be answered while the models load."""
        self._keeper.start()

    def close(self) -> None:
        self._stopping = True
        self._wanted.set()
        self._cheap.close()
        self._costly.close()
        self._images.close()
        if self._keeper.is_alive():
            self._keeper.join(timeout=5)

    @property
    def is_well(self) -> bool:
        """False when only a restart is likely to help."""
        patience = max(_STUCK_SECONDS, self.settings.request_timeout)
        return not self._broken and all(b.is_well(patience) for b in (self._cheap, self._costly))

    @property
    def waiting(self) -> int:
        """The decoded photos that no worker has taken yet."""
        return self._cheap.waiting + self._costly.waiting

    @property
    def state(self) -> str:
        if self.draining:
            return "draining"
        if not self.loaded.done():
            return "loading"
        return "ready" if self.is_well and not self.loaded.exception() else "broken"

    async def model(self, name: str | None) -> Model:
        """Also while draining, since a load balancer goes on sending for a moment."""
        registry, name = self.registry, name or self.registry.default
        for _ in range(_WAKE_CHECKS):
            if not registry.wake(name):
                break
            self._wanted.set()
            await asyncio.sleep(0.1)
        if model := registry.models.get(name):
            return model
        if name in registry.summaries and not registry.wake(name):
            raise RefusalError("not_ready", f"The model {name} did not load. The log says why.")
        raise self._absent(name)

    def name_for(self, name: str | None, language: str | None) -> str | None:
        """Of the model that a request asks for, by either or both."""
        if not language:
            return name
        if name:
            check_language(language, name, self.known(name).head)
            return name
        if not self.loaded.done():
            raise RefusalError("not_ready", "The models are still loading.")
        return self.registry.writing(language)

    def known(self, name: str | None) -> Summary:
        """Loaded or not, for what its manifest says."""
        registry, name = self.registry, name or self.registry.default
        if summary := registry.summaries.get(name):
            return summary
        raise self._absent(name)

    async def caption(
        self,
        upload: Upload,
        ticket: Ticket,
        model: Model,
        options: Options,
        on_text: Callable[[str], object] = lambda text: None,
    ) -> Caption:
        name, metrics, cost = model.summary.name, self.metrics, model.cost(options)
        batcher, place = self._cheap, contextlib.ExitStack()
        try:
            if cost >= _COSTLY:
                batcher = self._costly
                place.enter_context(self._backlog.reserve(cost, ticket))
            with place:
                photo = await self.photo(upload, ticket, lambda each: model.prepare(each, options))
                request = Request(photo, options, on_text=on_text)
                result = await asyncio.wrap_future(batcher.submit(model, request, ticket))
        except Exception as error:
            refusal = refusal_for(error)
            metrics.failed.labels(
                name, refusal.problem.code if refusal else "inference_failed"
            ).inc()
            raise
        metrics.captioned.labels(name).inc()
        metrics.low_confidence.labels(name).inc(result.low_confidence)
        return result

    async def photo(
        self, upload: Upload, ticket: Ticket, prepare: Callable[[Image.Image], Photo]
    ) -> Photo:
        held = len(upload.data)
        photo = await self._images.photo(upload, prepare, ticket)
        ticket.decoded(held)
        return photo

    async def aside(self, work: Callable[[], Result]) -> Result:
        """Other work that is too slow for the event loop."""
        return await self._images.ordinary.run(work)

    def _note_warm_up(self, model: Model, seconds: float) -> None:
        """So that a flood for a costly model is met rightly before any of it has been answered."""
        if (cost := model.cost(Options())) >= _COSTLY:
            self._backlog.observe(cost, seconds)

    def _absent(self, name: str) -> RefusalError:
        registry = self.registry
        if name in registry.summaries or not self.loaded.done() or not registry.models:
            return RefusalError("not_ready", "The model is still loading.")
        names = ", ".join(registry.summaries)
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
            if self._broken or failures != self._cheap.failures + self._costly.failures:
                failures = self._cheap.failures + self._costly.failures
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
            checked(self.registry.models[self.registry.default])
        except ModelError as error:
            if not self._broken:
                _log.error("The default model is broken", extra={"cause": str(error)})
            return False
        return True
