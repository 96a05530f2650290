"""Under a flood, refuse before routing and parsing, which are most of what a refusal costs."""

from collections.abc import Iterable

from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from app.http.admission import Admission


class Shedding:
    def __init__(self, app: ASGIApp, admission: Admission, routes: Iterable[BaseRoute]) -> None:
        self._app, self._admission = app, admission
        self._routes = {
            each.path: each
            for each in routes
            if isinstance(each, Route) and "POST" in (each.methods or ())
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        flooded = scope.get("method") == "POST" and self._admission.is_flooded
        if flooded and (route := self._routes.get(scope["path"])):
            scope["route"] = route  # for the log and the metrics
            self._admission.check_places(1)
        await self._app(scope, receive, send)
