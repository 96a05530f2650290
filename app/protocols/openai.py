"""OpenAI's chat completions, and its list of models."""

import json
import time
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from app.problems import RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.chat import Chat, Reply, model_named, reply_to
from app.protocols.exchange import service_of
from app.protocols.openapi import ANY_JSON, request_body
from app.protocols.protocol import Protocol
from app.protocols.structured import Schema

router = APIRouter(dependencies=[Depends(check_key)], tags=["Other clients"])


class _ImageUrl(BaseModel):
    url: str


class _Part(BaseModel):
    image_url: _ImageUrl | str | None = None


class _Message(BaseModel):
    content: list[_Part] | str | None = None


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class _JsonSchema(BaseModel):
    schema_: Schema = Field({}, alias="schema")


class _ResponseFormat(BaseModel):
    type: str = "text"
    json_schema: _JsonSchema = _JsonSchema()


class _Chat(Chat):
    messages: list[_Message]
    stream_options: _StreamOptions | None = None
    response_format: _ResponseFormat | None = None

    def take_images(self) -> list[str]:
        messages, self.messages = self.messages, []
        parts = (p for m in messages if isinstance(m.content, list) for p in m.content)
        return [u if isinstance(u, str) else u.url for part in parts if (u := part.image_url)]

    def wanted_json(self) -> Schema | None:
        wanted = self.response_format
        return wanted.json_schema.schema_ if wanted and wanted.type.startswith("json") else None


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
    registry = service_of(request).registry
    return OpenAiModels(
        data=[OpenAiModel(id=n) for n in sorted(registry.models | registry.dormant)]
    )


@router.get(
    "/v1/models/{name}",
    responses=documented("unauthorized", "unknown_model", "not_ready", content=ANY_JSON),
)
async def openai_model(request: Request, name: str) -> OpenAiModel:
    """One of that list."""
    service = service_of(request)
    return OpenAiModel(id=service.known(model_named(service, name)).info.name)


_CHAT_ROUTE: dict[str, Any] = {
    "responses": documented(content=ANY_JSON) | {200: {"content": {"text/event-stream": {}}}},
    "openapi_extra": request_body({"application/json": {"schema": _CHAT_BODY}}),
}


@router.post("/v1/chat/completions", **_CHAT_ROUTE)
async def chat_completions(request: Request) -> Response:
    """The caption of the last data-URL image in the messages. Prompts are ignored."""
    return _completion(request, await reply_to(request, _Chat))


@router.post("/models/{name}/v1/chat/completions", **_CHAT_ROUTE)
async def chat_completions_of(request: Request, name: str) -> Response:
    """The same, where Hugging Face's chat client sends it for a model's URL."""
    return _completion(request, await reply_to(request, _Chat, name))


def _completion(request: Request, reply: Reply[_Chat]) -> Response:
    chat, words, message = reply.question, reply.words, {"role": "assistant", "content": reply.text}
    head = {
        "id": f"chatcmpl-{request.state.request_id}",
        "created": int(time.time()),
        "model": reply.model,
    }
    usage = {"prompt_tokens": 0, "completion_tokens": words, "total_tokens": words}
    if not chat.stream:
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return Response(json.dumps(whole), media_type="application/json")
    # A beam search knows no word for sure until it ends, so the text comes in one piece.
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if chat.stream_options and chat.stream_options.include_usage:
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | each) for each in chunks]
    body = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return Response(body, media_type="text/event-stream")


def _error_response(refusal: RefusalError) -> Response:
    problem = refusal.problem
    kind = "server_error" if problem.status >= 500 else "invalid_request_error"
    error = {"message": problem.detail, "type": kind, "param": None, "code": problem.code}
    return JSONResponse({"error": error}, problem.status, refusal.headers)


OPENAI = Protocol(router, "/v1/", _error_response)
