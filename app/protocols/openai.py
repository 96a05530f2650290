"""OpenAI's protocol. It returns the caption's text alone."""

import json
import re
import time
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from app.http import uploads
from app.http.admission import Ticket
from app.http.uploads import Upload
from app.problems import RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.exchange import exchange_one, service_of
from app.protocols.openapi import request_body
from app.protocols.protocol import TEXT_ALONE, Protocol, text_of

_ERROR: dict[str, Any] = {"application/json": {}}
_OPENAI_MODEL = re.compile(r"(chat)?gpt-|o\d")  # many plugins offer no other names

router = APIRouter(dependencies=[Depends(check_key)], tags=["Other clients"])


class _ImageUrl(BaseModel):
    url: str


class _Part(BaseModel):
    image_url: _ImageUrl | str | None = None


class _Message(BaseModel):
    content: list[_Part] | str | None = None


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class _Chat(BaseModel):
    model: str = ""
    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None

    def last_image(self) -> str:
        parts = (p for m in self.messages if isinstance(m.content, list) for p in m.content)
        urls = [u if isinstance(u, str) else u.url for part in parts if (u := part.image_url)]
        if not urls:
            raise RefusalError("bad_request", "No message has an image_url part.")
        return next((url for url in reversed(urls) if url[:5].lower() == "data:"), urls[-1])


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


@router.get("/v1/models", responses=documented("unauthorized", content=_ERROR))
async def openai_models(request: Request) -> OpenAiModels:
    """OpenAI's list of models."""
    registry = service_of(request).registry
    return OpenAiModels(
        data=[OpenAiModel(id=n) for n in sorted(registry.models | registry.dormant)]
    )


@router.post(
    "/v1/chat/completions",
    responses=documented(content=_ERROR) | {200: {"content": {"text/event-stream": {}}}},
    openapi_extra=request_body({"application/json": {"schema": _CHAT_BODY}}),
)
async def chat_completions(request: Request) -> Response:
    """The caption of the last data-URL image in the messages. Prompts are ignored."""
    service = service_of(request)

    async def answer(upload: Upload, ticket: Ticket) -> Response:
        chat = await service.aside(lambda: _take_image(upload))
        is_theirs = _OPENAI_MODEL.match(chat.model) and chat.model not in service.registry.models
        model = await service.model(None if is_theirs else chat.model)
        result = await service.caption(upload, ticket, model, TEXT_ALONE)
        head = {
            "id": f"chatcmpl-{request.state.request_id}",
            "created": int(time.time()),
            "model": result.model.name,
        }
        return _completion(chat, head, text_of(service, result))

    return await exchange_one(request, answer, uploads.read_raw)


def _take_image(upload: Upload) -> _Chat:
    """Leaves the image as the upload's data, and returns the rest of the request."""
    chat = uploads.parse_json(upload.data, _Chat)
    upload.data = uploads.decode_base64(chat.last_image())
    return chat.model_copy(update={"messages": []})


def _completion(chat: _Chat, head: dict[str, Any], text: str) -> Response:
    words, message = len(text.split()), {"role": "assistant", "content": text}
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
