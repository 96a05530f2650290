"""The service as a process: JSON logs, uvicorn, and a drain on SIGTERM."""

import contextlib
import gc
import logging
import math
import signal
import socket
import sys
from types import FrameType

import uvicorn
from pythonjsonlogger.json import JsonFormatter

from app.api import create_app
from app.http.connections import IDLE_SECONDS, Connection
from app.service import Service
from app.settings import Settings
from swincap.errors import SwincapError
from swincap.system.hardware import return_large_blocks

_log = logging.getLogger(__name__)


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        settings = service.settings
        config = uvicorn.Config(
            create_app(service),
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=math.ceil(settings.request_timeout) + 2,
        )
        super().__init__(config)
        self._service = service
        service.loaded.add_done_callback(
            lambda loaded: self.stop_now() if loaded.exception() else None
        )

    def stop_now(self) -> None:
        """Stop listening at once. Accepted requests still finish."""
        self.config.timeout_lame_duck = 0
        self._service.draining = self.should_exit = True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn's own raises the signal again after the drain, so the exit code is not 0."""
        if sig == signal.SIGINT:
            self.force_exit = self.should_exit
            self.stop_now()
        self._service.draining = self.should_exit = True


def serve(settings: Settings) -> None:
    return_large_blocks()
    service = Service(settings)
    with listen(settings) as listener:
        _log_as_json(settings.log_level)
        _allow_many_connections()
        server = Server(service)
        _log.info("Listening", extra={"host": settings.host, "port": listener.getsockname()[1]})
        gc.freeze()  # else each full collection walks PyTorch's modules, and stalls every request
        service.start()
        server.run([listener])
    if service.loaded.done():
        service.loaded.result()


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise SwincapError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error


def _log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            "{levelname}{name}{message}",
            style="{",
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp="time",
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("python_multipart").disabled = True  # it quotes bytes of the body
    for package in ("swincap", "app"):
        logging.getLogger(package).handlers.clear()
        logging.getLogger(package).setLevel(level.upper())


def _allow_many_connections() -> None:
    """At the usual soft limit of 1,024 files, idle connections could shut out all others."""
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):  # macOS has no number for its hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
