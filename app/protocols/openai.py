"""OpenAI's chat completions, and its list of models."""

import json
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from app.problems import RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.chat import Asked, Chat, Part, Reply, model_named, reply_to, text_in
from app.protocols.exchange import service_of
from app.protocols.openapi import ANY_JSON, request_body
from app.protocols.protocol import Protocol, event_stream
from app.protocols.structured import Schema

router = APIRouter(dependencies=[Depends(check_key)], tags=["Other clients"])


class _ImageUrl(BaseModel):
    url: str


class _Part(Part):
    image_url: _ImageUrl | str | None = None


class _Message(BaseModel):
    role: str = "user"
    content: list[_Part] | str | None = None


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class _JsonSchema(BaseModel):
    schema_: Schema | None = Field(None, alias="schema")


class _ResponseFormat(BaseModel):
    type: str = "text"
    json_schema: _JsonSchema | None = None


class _Chat(Chat):
    messages: list[_Message]
    stream_options: _StreamOptions | None = None
    response_format: _ResponseFormat | None = None

    def take_messages(self) -> Asked:
        messages, self.messages = self.messages, []
        parts = (p for m in messages if isinstance(m.content, list) for p in m.content)
        urls = [u if isinstance(u, str) else u.url for part in parts if (u := part.image_url)]
        last = next((each.content for each in reversed(messages) if each.role == "user"), None)
        return Asked(urls[-1] if urls else None, text_in(last))

    def wanted_json(self) -> Schema | None:
        if not (wanted := self.response_format) or not wanted.type.startswith("json"):
            return None
        return (wanted.json_schema and wanted.json_schema.schema_) or {}


class OpenAiModel(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = Field(0, description="A bundle carries no date.")
    owned_by: str = "swincap"


class OpenAiModels(BaseModel):
    object: Literal["list"] = "list"
    data: list[OpenAiModel]


_CHAT_BODY = {
    "type": "object",
    "required": ["messages"],
    "properties": {
        "model": {"type": "string"},
        "messages": {"type": "array", "items": {"type": "object"}},
        "stream": {"type": "boolean"},
    },
}


@router.get("/v1/models", responses=documented("unauthorized", content=ANY_JSON))
async def openai_models(request: Request) -> OpenAiModels:
    """OpenAI's list of models."""
    return OpenAiModels(data=[OpenAiModel(id=n) for n in service_of(request).registry.summaries])


@router.get(
    "/v1/models/{name}",
    responses=documented("unauthorized", "unknown_model", "not_ready", content=ANY_JSON),
)
async def openai_model(request: Request, name: str) -> OpenAiModel:
    """One of that list."""
    service = service_of(request)
    return OpenAiModel(id=service.known(model_named(service, name)).name)


_CHAT_ROUTE: dict[str, Any] = {
    "responses": documented(content=ANY_JSON) | {200: {"content": {"text/event-stream": {}}}},
    "openapi_extra": request_body({"application/json": {"schema": _CHAT_BODY}}),
}


@router.post("/v1/chat/completions", **_CHAT_ROUTE)
async def chat_completions(request: Request) -> Response:
    """Captions the newest image, or answers the last message with a model that takes prompts."""
    return _completion(request, await reply_to(request, _Chat))


@router.post("/models/{name}/v1/chat/completions", **_CHAT_ROUTE)
async def chat_completions_of(request: Request, name: str) -> Response:
    """The same, where Hugging Face's chat client sends it for a model's URL."""
    return _completion(request, await reply_to(request, _Chat, name))


def _completion(request: Request, reply: Reply[_Chat]) -> Response:
    head = {
        "id": f"chatcmpl-{request.state.request_id}",
        "created": int(time.time()),
        "model": reply.model,
    }
    if reply.question.is_streamed:
        return event_stream(f"data: {each}" async for each in _chunks(head, reply))
    message = {"role": "assistant", "content": reply.text}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)}
    return Response(json.dumps(whole), media_type="application/json")


async def _chunks(head: Mapping[str, object], reply: Reply[_Chat]) -> AsyncIterator[str]:
    def chunk(**fields: object) -> str:
        return json.dumps({**head, "object": "chat.completion.chunk", **fields})

    role = {"role": "assistant"}  # in the first alone, since clients join the deltas' strings
    try:
        async for piece in reply.pieces():
            delta, role = role | {"content": piece}, {}
            yield chunk(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
    except RefusalError as refusal:
        yield json.dumps(_error(refusal))
        return
    yield chunk(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])
    if (options := reply.question.stream_options) and options.include_usage:
        yield chunk(choices=[], usage=_usage(reply))
    yield "[DONE]"


def _usage(reply: Reply[_Chat]) -> dict[str, int]:
    return {"prompt_tokens": 0, "completion_tokens": reply.words, "total_tokens": reply.words}


def _error(refusal: RefusalError) -> dict[str, Any]:
    problem = refusal.problem
    kind = "server_error" if problem.status >= 500 else "invalid_request_error"
    return {"error": {"message": problem.detail, "type": kind, "param": None, "code": problem.code}}


def _error_response(refusal: RefusalError) -> Response:
    return JSONResponse(_error(refusal), refusal.problem.status, refusal.headers)


OPENAI = Protocol(router, "/v1/", _error_response)
