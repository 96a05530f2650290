"""The ASGI application, put together."""

import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from app import compatible, routes
from app.observing import Observer
from app.page import add_page
from app.service import Service


def create_app(service: Service) -> FastAPI:
    """The service must have been started. The application closes it when it stops."""

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPIOffline(  # serves the scripts of /docs itself
        title="swincap",
        summary="Image captions, with a map for each word of where the model looked.",
        version=version("swincap"),
        lifespan=lifespan,
        redoc_url=None,
        exception_handlers={HTTPException: _pass_on, RequestValidationError: _pass_on},
    )
    app.state.service = service
    app.include_router(routes.guarded)
    app.include_router(routes.probes)
    app.include_router(compatible.router)
    add_page(app)
    app.add_middleware(Observer, metrics=service.metrics)
    if origins := service.settings.cors_origins.replace(",", " ").split():
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/").lower() for origin in origins],
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    return app


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """To the observer, the one place that turns errors into responses."""
    raise error
