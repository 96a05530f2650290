"""What a protocol gives the application, and what those that return plain text share."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import APIRouter, Response

from app.problems import RefusalError
from app.service import Service
from swincap.captions.answer import Caption
from swincap.captions.options import Options

TEXT_ALONE = Options(attention=False)


@dataclass(frozen=True)
class Protocol:
    router: APIRouter
    paths: str | None = None  # errors on a path with this pattern in it take the shape below
    error_response: Callable[[RefusalError], Response] = RefusalError.response


def text_of(service: Service, result: Caption) -> str:
    withheld = result.low_confidence and service.settings.withhold_low_confidence
    return "" if withheld else result.caption
