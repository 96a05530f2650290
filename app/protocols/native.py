"""swincap's own API. A caption's JSON is in `swincap.captions.answer`."""

import functools
from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from app.http import uploads
from app.http.admission import Ticket
from app.http.requests import CaptionQuery
from app.http.uploads import Upload
from app.problems import Problem, RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.exchange import Work, exchange_all, exchange_one, service_of
from app.protocols.openapi import MANY_IMAGES, ONE_IMAGE
from app.protocols.protocol import Protocol
from swincap.bundles.choice import download_bytes
from swincap.captions.answer import Caption, ModelInfo, png_of


class NamedCaption(Caption):
    filename: str


class NamedProblem(BaseModel):
    filename: str
    error: Problem


class BatchResults(BaseModel):
    results: list[NamedCaption | NamedProblem] = Field(description="In the order of the files.")


class ServedModel(ModelInfo):
    description: str = Field(description="What the model is for. It may be empty.")
    download_bytes: int | None = Field(
        description="Of weights that are not on the machine yet. Null if their size is unknown."
    )
    licence: str
    default: bool
    loaded: bool = Field(description="False for one that the first request for it will load.")
    device: str
    takes_prompt: bool
    scores: dict[str, dict[str, float]] = Field(description="By split, then metric, x100.")


class ModelList(BaseModel):
    models: list[ServedModel]


async def _captioning(request: Request, query: CaptionQuery) -> Work[Caption]:
    service = service_of(request)
    model = await service.model(service.name_for(query.model, query.language))
    if "text" not in request.query_params:
        query = query.model_copy(update={"text": service.settings.text})
    request.state.takes_prompt = model.summary.head.prompt is not None
    model.cost(query)  # refuses an option that this model cannot follow, before the body is read
    return functools.partial(service.caption, model=model, options=query)


router = APIRouter(dependencies=[Depends(check_key)])


@router.post("/caption", responses=documented(), openapi_extra=ONE_IMAGE)
async def caption(request: Request, query: Annotated[CaptionQuery, Query()]) -> Caption:
    """Caption one image: a form's `image` or `file`, JSON with base64, or the bytes themselves."""
    return await exchange_one(request, await _captioning(request, query))


@router.post(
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


@router.post("/caption/batch", responses=documented(), openapi_extra=MANY_IMAGES)
async def caption_batch(request: Request, query: Annotated[CaptionQuery, Query()]) -> BatchResults:
    """Caption up to 64 files of a form, 512 MiB in all. A bad file fails alone."""
    captioning = await _captioning(request, query)
    results = await exchange_all(request, captioning, uploads.read_many, uploads.MAX_BATCH_BYTES)
    codes = (each.problem.code for _, each in results if isinstance(each, RefusalError))
    request.state.failed_photos = dict(Counter(codes))
    return BatchResults(
        results=[
            NamedProblem(filename=name, error=result.problem)
            if isinstance(result, RefusalError)
            else NamedCaption(filename=name, **dict(result))
            for name, result in results
        ]
    )


@router.get("/models", responses=documented("unauthorized"))
def models(request: Request) -> ModelList:  # on a thread, since it looks in the hub's cache
    """The names that `model` takes."""
    service = service_of(request)
    registry = service.registry
    return ModelList(
        models=[
            ServedModel(
                **dict(model.info),
                description=model.head.description,
                download_bytes=0 if name in registry.models else download_bytes(model.head),
                licence=model.head.licence,
                default=name == registry.default,
                loaded=name in registry.models,
                device=service.device.type,
                takes_prompt=model.head.prompt is not None,
                scores=model.head.scores,
            )
            for name, model in registry.summaries.items()
        ]
    )


NATIVE = Protocol(router)
