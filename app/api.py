"""The ASGI application, put together."""

import contextlib
import re
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from app.http.request_log import RequestLog
from app.http.shedding import Shedding
from app.problems import RefusalError
from app.protocols.examples import add_examples
from app.protocols.huggingface import HUGGING_FACE
from app.protocols.native import NATIVE
from app.protocols.ollama import OLLAMA
from app.protocols.openai import OPENAI
from app.protocols.page import add_page
from app.protocols.probes import PROBES
from app.protocols.responses import RESPONSES
from app.service import Service

PROTOCOLS = (NATIVE, PROBES, HUGGING_FACE, OPENAI, RESPONSES, OLLAMA)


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
        docs_url=None,  # the page's own has relative links, and so works under any path
        redoc_url=None,
        exception_handlers={HTTPException: _pass_on, RequestValidationError: _pass_on},
    )
    app.state.service = service
    for protocol in PROTOCOLS:
        app.include_router(protocol.router)
    add_page(app)
    add_examples(app, service)
    routes = [route for protocol in PROTOCOLS for route in protocol.router.routes]
    app.add_middleware(Shedding, admission=service.admission, routes=routes)
    app.add_middleware(RequestLog, metrics=service.metrics, error_response=_error_response)
    if origins := service.settings.cors_origins.replace(",", " ").split():
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/").lower() for origin in origins],
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    return app


def _error_response(path: str, refusal: RefusalError) -> Response:
    owner = next((each for each in PROTOCOLS if each.paths and re.search(each.paths, path)), NATIVE)
    return owner.error_response(refusal)


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """To the request log, the one place that turns errors into responses."""
    raise error
