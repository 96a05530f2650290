"""Ollama's protocol."""

import json
import time
from collections.abc import AsyncIterator, Callable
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
from app.protocols.chat import Asked, Chat, model_named, reply_to
from app.protocols.exchange import exchange_one, service_of
from app.protocols.openapi import ANY_JSON, request_body
from app.protocols.protocol import Protocol, streamed
from app.protocols.structured import Schema
from swincap.bundles.manifest import Summary

Json = dict[str, Any]

_VERSION = "0.12.0"  # of Ollama. Clients compare it with the least that they can talk to
_UNDATED = "1970-01-01T00:00:00Z"  # a bundle carries no date
_NEVER = "2999-01-01T00:00:00Z"
_LINES = "application/x-ndjson"

router = APIRouter(prefix="/api", dependencies=[Depends(check_key)], tags=["Other clients"])


class _Message(BaseModel):
    role: str = "user"
    content: str | None = None
    images: list[str] | None = None


class _Request(Chat):
    """For both routes: one has `prompt` and `images`, and the other `messages`."""

    prompt: str | None = None
    images: list[str] | None = None
    messages: list[_Message] | None = None
    format: Literal["", "json"] | Schema | None = None

    @property
    def is_streamed(self) -> bool:
        return self.stream is not False

    def take_messages(self) -> Asked:
        """LLM Vision sends the camera's frames as `images`, and reference photos in `messages`."""
        messages, images = self.messages or [], self.images
        self.images = self.messages = None
        images = images or [image for each in messages for image in each.images or []]
        last = next((each.content for each in reversed(messages) if each.role == "user"), None)
        return Asked(images[-1] if images else None, self.prompt or last or "")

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
    """Captions the last of `images`, or answers `prompt` with a model that takes one."""
    return await _answer(request, lambda text: {"response": text})


@router.post(
    "/chat", **_route(messages={"type": "array", "items": {"type": "object"}}, stream=_STREAM)
)
async def ollama_chat(request: Request) -> Response:
    """Captions the newest image, or answers the last message with a model that takes prompts."""
    return await _answer(request, lambda text: {"message": {"role": "assistant", "content": text}})


@router.get("/tags", responses=_KEY_ALONE)
async def ollama_models(request: Request) -> Json:
    """Ollama's list of models."""
    return {"models": [*map(_listed, service_of(request).registry.summaries.values())]}


@router.get("/ps", responses=_KEY_ALONE)
async def ollama_loaded(request: Request) -> Json:
    """The models that are loaded. None is ever unloaded."""
    loaded = service_of(request).registry.models.values()
    return {"models": [_listed(e.summary) | {"expires_at": _NEVER, "size_vram": 0} for e in loaded]}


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
        "license": model.head.licence,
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
    head = {
        "model": reply.question.model or reply.model,
        "created_at": datetime.now(UTC).isoformat(),
    }

    def end() -> Json:
        took = time.monotonic_ns() - start
        done = {"done": True, "done_reason": "stop", "total_duration": took, "load_duration": 0}
        return done | {"prompt_eval_count": 0, "eval_count": reply.words, "eval_duration": took}

    async def lines() -> AsyncIterator[Json]:
        try:
            async for piece in reply.pieces():
                yield head | holding(piece) | {"done": False}
            yield head | holding("") | end()
        except RefusalError as refusal:
            yield {"error": refusal.problem.detail}

    if not reply.question.is_streamed:
        return JSONResponse(head | holding(reply.text) | end())
    return streamed((f"{json.dumps(each)}\n" async for each in lines()), _LINES)


def _listed(model: Summary) -> Json:
    facts = {"modified_at": _UNDATED, "size": 0, "digest": model.digest, "details": _details(model)}
    return dict.fromkeys(("name", "model"), f"{model.name}:latest") | facts


def _details(model: Summary) -> Json:
    return {
        "format": "safetensors",
        "family": "swincap",
        "families": ["swincap"],
        "parameter_size": "",
        "quantization_level": model.head.cpu_precision,
    }


def _error_response(refusal: RefusalError) -> Response:
    return JSONResponse({"error": refusal.problem.detail}, refusal.problem.status, refusal.headers)


OLLAMA = Protocol(router, r"/api/(generate|chat|tags|version|show|ps|pull)$", _error_response)
