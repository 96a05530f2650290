"""OpenAI's Responses protocol. Its errors take the shape of that one's other routes."""

import itertools
import json
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from app.problems import RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.chat import Asked, Chat, Part, Reply, reply_to, text_in
from app.protocols.openapi import ANY_JSON, request_body
from app.protocols.protocol import Protocol, event_stream
from app.protocols.structured import Schema

Json = dict[str, Any]

router = APIRouter(dependencies=[Depends(check_key)], tags=["Other clients"])


class _Part(Part):
    type: str = ""
    image_url: str | None = None


class _Item(BaseModel):
    role: str = "user"
    content: list[_Part] | str | None = None


class _Format(BaseModel):
    type: str = "text"
    schema_: Schema | None = Field(None, alias="schema")


class _Text(BaseModel):
    format: _Format | None = None


class _Request(Chat):
    input: list[_Item] | str
    text: _Text | None = None

    def take_messages(self) -> Asked:
        items = [_Item(content=self.input)] if isinstance(self.input, str) else self.input
        self.input = []
        parts = (p for item in items if isinstance(item.content, list) for p in item.content)
        urls = [part.image_url for part in parts if part.type == "input_image"]
        if urls and not urls[-1]:
            raise RefusalError("bad_request", "The service keeps no files. Send a data: URL.")
        last = next((each.content for each in reversed(items) if each.role == "user"), None)
        return Asked(urls[-1] if urls else None, text_in(last))

    def wanted_json(self) -> Schema | None:
        wanted = self.text and self.text.format
        return (wanted.schema_ or {}) if wanted and wanted.type.startswith("json") else None


_BODY = {
    "type": "object",
    "required": ["input"],
    "properties": {
        "model": {"type": "string"},
        "input": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]},
        "stream": {"type": "boolean"},
    },
}


@router.post(
    "/v1/responses",
    responses=documented(content=ANY_JSON) | {200: {"content": {"text/event-stream": {}}}},
    openapi_extra=request_body({"application/json": {"schema": _BODY}}),
)
async def responses(request: Request) -> Response:
    """As chat completions, for the newest `input_image`. Nothing is stored."""
    reply, request_id = await reply_to(request, _Request), request.state.request_id
    if not reply.question.is_streamed:
        return JSONResponse(_response(request_id, reply))
    numbers = itertools.count()
    return event_stream(
        f"event: response.{kind}\ndata: "
        + json.dumps({"type": f"response.{kind}", "sequence_number": next(numbers)} | fields)
        async for kind, fields in _events(request_id, reply)
    )


def _response(request_id: str, reply: Reply[_Request]) -> Json:
    part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
    message = {"type": "message", "id": f"msg_{request_id}", "role": "assistant"}
    return {
        "id": f"resp_{request_id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": [message | {"status": "completed", "content": [part]}],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "usage": {
            "input_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.words,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.words,
        },
    }


async def _events(request_id: str, reply: Reply[_Request]) -> AsyncIterator[tuple[str, Json]]:
    whole = _response(request_id, reply)
    (message,) = whole["output"]
    (part,), begun = message["content"], {"status": "in_progress"}
    place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
    for kind in ("created", "in_progress"):
        yield kind, {"response": whole | begun | {"output": [], "usage": None}}
    yield "output_item.added", {"output_index": 0, "item": message | begun | {"content": []}}
    yield "content_part.added", place | {"part": part | {"text": ""}}
    try:
        async for piece in reply.pieces():
            yield "output_text.delta", place | {"delta": piece, "logprobs": []}
    except RefusalError as refusal:
        error = {"code": "server_error", "message": refusal.problem.detail}
        yield "failed", {"response": whole | {"status": "failed", "error": error, "output": []}}
        return
    whole = _response(request_id, reply) | {"created_at": whole["created_at"]}
    (message,) = whole["output"]
    (part,) = message["content"]
    yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "content_part.done", place | {"part": part}
    yield "output_item.done", {"output_index": 0, "item": message}
    yield "completed", {"response": whole}


RESPONSES = Protocol(router)
