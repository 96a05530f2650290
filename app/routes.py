"""The routes of swincap's own API."""

import functools
import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app import uploads
from app.admission import Ticket
from app.exchange import Work, exchange_all, exchange_one, service_of
from app.problems import RefusalError, documented
from app.schemas import (
    BatchResults,
    CaptionQuery,
    Health,
    JsonImage,
    ModelList,
    NamedCaption,
    NamedProblem,
    ServedModel,
)
from app.uploads import Upload
from swincap.result import Caption, png_of

_FILE = {"type": "string", "format": "binary"}
_bearer = HTTPBearer(auto_error=False, description="Needed only where the operator set a key.")


def _form(field: str, schema: dict[str, Any]) -> dict[str, Any]:
    form = {"type": "object", "properties": {field: schema}, "required": [field]}
    return {"multipart/form-data": {"schema": form}}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    """For OpenAPI alone. FastAPI would read a declared body whole, before admission."""
    return {"requestBody": {"required": True, "content": content}}


ONE_IMAGE = request_body(
    _form("image", _FILE)
    | {"application/json": {"schema": JsonImage.model_json_schema()}}
    | {"application/octet-stream": {"schema": _FILE}}
)
_MANY_IMAGES = request_body(
    _form(
        "image",
        {"type": "array", "items": _FILE, "minItems": 1, "maxItems": uploads.MAX_BATCH_FILES},
    )
)


async def check_key(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    key = service_of(request).settings.api_key
    token = given.credentials if given else ""
    if key and not secrets.compare_digest(token.encode(), key.get_secret_value().encode()):
        cause = "The key is wrong." if token else "Send the key as `Authorization: Bearer KEY`."
        raise RefusalError("unauthorized", cause)


async def _captioning(request: Request, query: CaptionQuery) -> Work[Caption]:
    service = service_of(request)
    return functools.partial(service.caption, model=await service.model(query.model), options=query)


guarded = APIRouter(dependencies=[Depends(check_key)])
probes = APIRouter()


@guarded.post("/caption", responses=documented(), openapi_extra=ONE_IMAGE)
async def caption(request: Request, query: Annotated[CaptionQuery, Query()]) -> Caption:
    """Caption one image: a form's `image` or `file`, JSON with base64, or the bytes themselves."""
    return await exchange_one(request, await _captioning(request, query))


@guarded.post(
    "/caption/overlay",
    response_class=Response,
    responses=documented() | {200: {"content": {"image/png": {}}}},
    openapi_extra=ONE_IMAGE,
)
async def caption_overlay(request: Request, query: Annotated[CaptionQuery, Query()]) -> Response:
    """A PNG with one panel for each word of the caption, lit where the model looked."""
    captioning = await _captioning(request, query.model_copy(update={"attention": True}))

    async def draw(upload: Upload, ticket: Ticket) -> bytes:
        result = await captioning(upload, ticket)
        return await service_of(request).aside(lambda: png_of(result))

    return Response(await exchange_one(request, draw), media_type="image/png")


@guarded.post("/caption/batch", responses=documented(), openapi_extra=_MANY_IMAGES)
async def caption_batch(request: Request, query: Annotated[CaptionQuery, Query()]) -> BatchResults:
    """Caption up to 64 files of a form, 512 MiB in all. A bad file fails alone."""
    captioning = await _captioning(request, query)
    results = await exchange_all(request, captioning, uploads.read_many, uploads.MAX_BATCH_BYTES)
    return BatchResults(
        results=[
            NamedProblem(filename=name, error=result.problem)
            if isinstance(result, RefusalError)
            else NamedCaption(filename=name, **dict(result))
            for name, result in results
        ]
    )


@guarded.get("/models", responses=documented("unauthorized"))
async def models(request: Request) -> ModelList:
    """The names that `model` takes."""
    service = service_of(request)
    registry = service.registry
    return ModelList(
        models=[
            ServedModel(
                **dict(model.info),
                licence=model.manifest.licence,
                default=name == registry.default,
                loaded=name in registry.models,
                device=service.device.type,
                scores=model.manifest.scores,
            )
            for name, model in sorted((registry.dormant | registry.models).items())
        ]
    )


@probes.head("/health", include_in_schema=False)
@probes.get("/health", responses=documented("not_ready"))
async def health(request: Request) -> Health:
    """200 only when a warmed-up model can answer. 503 while loading, draining or broken."""
    if (state := service_of(request).state) != "ready":
        raise RefusalError("not_ready", f"The service is {state}.")
    return Health()


@probes.head("/health/live", include_in_schema=False)
@probes.get("/health/live", responses=documented("not_ready"))
async def health_live(request: Request) -> Health:
    """200 while the process is well, also during loading. 503 when it needs a restart."""
    if not service_of(request).is_well:
        raise RefusalError("not_ready", "The service is broken.")
    return Health()


@probes.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(
        generate_latest(service_of(request).metrics.registry), media_type=CONTENT_TYPE_LATEST
    )
