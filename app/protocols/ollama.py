"""Ollama's protocol."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel
from starlette.responses import JSONResponse

from app.http import uploads
from app.http.admission import Ticket
from app.http.uploads import Upload
from app.problems import RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.chat import Chat, model_named, reply_to
from app.protocols.exchange import exchange_one, service_of
from app.protocols.openapi import ANY_JSON, request_body
from app.protocols.protocol import Protocol
from app.protocols.structured import Schema
from swincap.bundles.bundle import Summary
from swincap.pipeline import Pipeline

Json = dict[str, Any]

_VERSION = "0.12.0"  # of Ollama. Clients compare it with the least that they can talk to
_UNDATED = "1970-01-01T00:00:00Z"  # a bundle carries no date
_LINES = "application/x-ndjson"

router = APIRouter(prefix="/api", dependencies=[Depends(check_key)], tags=["Other clients"])


class _Message(BaseModel):
    images: list[str] | None = None


class _Request(Chat):
    """For both routes: one has `images`, and the other `messages`."""

    images: list[str] | None = None
    messages: list[_Message] | None = None
    format: Literal["", "json"] | Schema | None = None

    def take_images(self) -> list[str]:
        images = [*(self.images or []), *(i for m in self.messages or [] for i in m.images or [])]
        self.images = self.messages = None
        return images

    def wanted_json(self) -> Schema | None:
        return self.format if isinstance(self.format, dict) else {} if self.format else None


class _Show(BaseModel):
    model: str = ""
    name: str = ""  # as older clients have it


def _route(**fields: Json) -> Json:
    body = {"type": "object", "properties": {"model": {"type": "string"}} | fields}
    return {
        "responses": documented(content=ANY_JSON) | {200: {"content": {_LINES: {}}}},
        "openapi_extra": request_body({"application/json": {"schema": body}}),
    }


_STREAM = {"type": "boolean", "default": True}
_KEY_ALONE = documented("unauthorized", content=ANY_JSON)


@router.post(
    "/generate", **_route(images={"type": "array", "items": {"type": "string"}}, stream=_STREAM)
)
async def ollama_generate(request: Request) -> Response:
    """The caption of the last of `images`. Prompts are ignored."""
    return await _answer(request, lambda text: {"response": text})


@router.post(
    "/chat", **_route(messages={"type": "array", "items": {"type": "object"}}, stream=_STREAM)
)
async def ollama_chat(request: Request) -> Response:
    """The caption of the last image in the messages. Prompts are ignored."""
    return await _answer(request, lambda text: {"message": {"role": "assistant", "content": text}})


@router.get("/tags", responses=_KEY_ALONE)
async def ollama_models(request: Request) -> Json:
    """Ollama's list of models."""
    registry = service_of(request).registry
    return {
        "models": [
            dict.fromkeys(("name", "model"), f"{name}:latest")
            | {"modified_at": _UNDATED, "size": 0, "digest": each.info.digest}
            | {"details": _details(each)}
            for name, each in sorted((registry.dormant | registry.models).items())
        ]
    }


@router.get("/version", responses=_KEY_ALONE)
async def ollama_version() -> Json:
    """The release of Ollama whose protocol this is."""
    return {"version": _VERSION}


@router.post("/show", **_route())
async def ollama_show(request: Request) -> Json:
    """What a model can do."""
    service = service_of(request)

    async def read(upload: Upload, _: Ticket) -> _Show:
        return await service.aside(lambda: uploads.parse_json(upload.data, _Show))

    asked = await exchange_one(request, read, uploads.read_raw)
    model = service.known(model_named(service, asked.model or asked.name))
    return {
        "modified_at": _UNDATED,
        "license": model.manifest.licence,
        "details": _details(model),
        "model_info": {
            "general.architecture": "swincap",
            "general.languages": [model.info.language],
        },
        "capabilities": ["completion", "vision"],
    }


async def _answer(request: Request, holding: Callable[[str], Json]) -> Response:
    start = time.monotonic_ns()
    reply = await reply_to(request, _Request)
    took = time.monotonic_ns() - start
    head = {
        "model": reply.question.model or reply.model,
        "created_at": datetime.now(UTC).isoformat(),
    }
    end = {"done": True, "done_reason": "stop", "total_duration": took, "load_duration": 0}
    end |= {"prompt_eval_count": 0, "eval_count": reply.words, "eval_duration": took}
    if reply.question.stream is False:
        return JSONResponse(head | holding(reply.text) | end)
    lines = head | holding(reply.text) | {"done": False}, head | holding("") | end
    return Response("".join(f"{json.dumps(each)}\n" for each in lines), media_type=_LINES)


def _details(model: Pipeline | Summary) -> Json:
    return {
        "format": "safetensors",
        "family": "swincap",
        "families": ["swincap"],
        "parameter_size": "",
        "quantization_level": model.manifest.encoder.cpu_precision,
    }


def _error_response(refusal: RefusalError) -> Response:
    return JSONResponse({"error": refusal.problem.detail}, refusal.problem.status, refusal.headers)


OLLAMA = Protocol(router, r"/api/(generate|chat|tags|version|show|ps|pull)$", _error_response)
