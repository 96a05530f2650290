"""OpenAI's Responses protocol. Its errors take the shape of that one's other routes."""

import json
import time
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from app.problems import RefusalError, documented
from app.protocols.auth import check_key
from app.protocols.chat import Chat, Reply, reply_to
from app.protocols.openapi import ANY_JSON, request_body
from app.protocols.protocol import Protocol
from app.protocols.structured import Schema

Json = dict[str, Any]

router = APIRouter(dependencies=[Depends(check_key)], tags=["Other clients"])


class _Part(BaseModel):
    type: str = ""
    image_url: str | None = None


class _Item(BaseModel):
    content: list[_Part] | str | None = None


class _Format(BaseModel):
    type: str = "text"
    schema_: Schema = Field({}, alias="schema")


class _Text(BaseModel):
    format: _Format | None = None


class _Request(Chat):
    input: list[_Item] | str
    text: _Text | None = None

    def take_images(self) -> list[str]:
        items, self.input = [] if isinstance(self.input, str) else self.input, []
        parts = (p for item in items if isinstance(item.content, list) for p in item.content)
        urls = [part.image_url for part in parts if part.type == "input_image"]
        if urls and not any(urls):
            raise RefusalError("bad_request", "The service keeps no files. Send a data: URL.")
        return [*filter(None, urls)]

    def wanted_json(self) -> Schema | None:
        wanted = self.text and self.text.format
        return wanted.schema_ if wanted and wanted.type.startswith("json") else None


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
    """The caption of the last `input_image`. Prompts are ignored, and nothing is stored."""
    reply = await reply_to(request, _Request)
    whole = _response(request.state.request_id, reply)
    if not reply.question.stream:
        return JSONResponse(whole)
    events = (
        f"event: response.{kind}\ndata: "
        + json.dumps({"type": f"response.{kind}", "sequence_number": number} | fields)
        for number, (kind, fields) in enumerate(_events(whole))
    )
    return Response("".join(f"{each}\n\n" for each in events), media_type="text/event-stream")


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


def _events(whole: Json) -> Iterator[tuple[str, Json]]:
    """A beam search knows no word for sure until it ends, so the text comes in one piece."""
    (message,) = whole["output"]
    (part,), begun = message["content"], {"status": "in_progress"}
    place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
    for kind in ("created", "in_progress"):
        yield kind, {"response": whole | begun | {"output": [], "usage": None}}
    yield "output_item.added", {"output_index": 0, "item": message | begun | {"content": []}}
    yield "content_part.added", place | {"part": part | {"text": ""}}
    yield "output_text.delta", place | {"delta": part["text"], "logprobs": []}
    yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "content_part.done", place | {"part": part}
    yield "output_item.done", {"output_index": 0, "item": message}
    yield "completed", {"response": whole}


RESPONSES = Protocol(router)
