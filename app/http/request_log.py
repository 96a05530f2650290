"""Around every request: an id, errors made into problems, a log line and metrics."""

import logging
import re
import time
import uuid
from collections.abc import Callable

from fastapi import Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.metrics import Metrics
from app.problems import RefusalError, failure, refusal_for

_CLIENT_LEFT = 499  # as nginx logs it
_PROBES = ("/health", "/health/live", "/metrics")
_SAFE_ID = re.compile(r"[\w.:=-]{1,128}", re.ASCII)
_log = logging.getLogger(__name__)


class RequestLog:
    """Logs the route's pattern, and nothing that the client wrote except a well-formed id."""

    def __init__(
        self,
        app: ASGIApp,
        metrics: Metrics,
        error_response: Callable[[str, RefusalError], Response],
    ) -> None:
        self._app, self._metrics, self._error_response = app, metrics, error_response

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if "//" in scope["path"]:  # from a client whose base URL ends in a slash
            scope["path"] = re.sub("//+", "/", scope["path"])
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _SAFE_ID.fullmatch(given) else uuid.uuid4().hex
        scope.setdefault("state", {})["request_id"] = request_id
        started, status, code = time.monotonic(), None, None

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = refusal_for(error)
            if refusal is None:
                _log.exception("Request failed", extra={"request_id": request_id})
                refusal = failure(request_id)
            code = refusal.problem.code
            if status is None:
                await self._error_response(scope["path"], refusal)(scope, receive, send_marked)
            error.__traceback__ = error.__context__ = None  # frees the body now, with no collector
        route = getattr(scope.get("route"), "path", "other")
        seconds = time.monotonic() - started
        self._metrics.requests.labels(route, status or _CLIENT_LEFT).inc()
        self._metrics.duration.labels(route, status or _CLIENT_LEFT).observe(seconds)
        details = {
            "request_id": request_id,
            "route": route,
            "status": status or _CLIENT_LEFT,
            "code": code,
            "seconds": round(seconds, 4),
        }
        if failed := scope["state"].get("failed_photos"):
            details["failed_photos"] = failed
        _log.log(logging.DEBUG if route in _PROBES else logging.INFO, "Request", extra=details)
