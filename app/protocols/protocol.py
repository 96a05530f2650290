"""What a protocol gives the application, and what those that return text alone share."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from fastapi import APIRouter, Response
from starlette.responses import StreamingResponse

from app.problems import RefusalError
from app.service import Service
from swincap.captions.answer import Caption


@dataclass(frozen=True)
class Protocol:
    router: APIRouter
    paths: str | None = None  # errors on a path with this pattern in it take the shape below
    error_response: Callable[[RefusalError], Response] = RefusalError.response


def text_of(service: Service, result: Caption) -> str:
    withheld = result.low_confidence and service.settings.withhold_low_confidence
    return "" if withheld else result.caption


def streamed(parts: AsyncIterator[str], media_type: str) -> Response:
    """The header asks nginx to pass each part on at once."""
    return StreamingResponse(parts, headers={"X-Accel-Buffering": "no"}, media_type=media_type)


def event_stream(events: AsyncIterator[str]) -> Response:
    return streamed((f"{each}\n\n" async for each in events), "text/event-stream")
