"""Errors as RFC 9457 problems, each with a stable code."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Literal, get_args

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from swincap.errors import (
    BrokenImageError,
    ImageTooLargeError,
    InvalidOptionError,
    UnsupportedFormatError,
)

MEDIA_TYPE = "application/problem+json"

Code = Literal[
    "bad_request",
    "unauthorized",
    "unknown_model",
    "not_found",
    "method_not_allowed",
    "upload_timeout",
    "too_large",
    "unsupported_format",
    "broken_image",
    "invalid_option",
    "inference_failed",
    "overloaded",
    "not_ready",
    "deadline",
]
STATUS: dict[Code, int] = {
    "bad_request": 400,
    "unauthorized": 401,
    "unknown_model": 404,
    "not_found": 404,
    "method_not_allowed": 405,
    "upload_timeout": 408,
    "too_large": 413,
    "unsupported_format": 415,
    "broken_image": 422,
    "invalid_option": 422,
    "inference_failed": 500,
    "overloaded": 503,
    "not_ready": 503,
    "deadline": 504,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}
_LIBRARY_CODES: dict[type[Exception], Code] = {
    ImageTooLargeError: "too_large",
    UnsupportedFormatError: "unsupported_format",
    BrokenImageError: "broken_image",
    InvalidOptionError: "invalid_option",
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: Code = Field(description="Stable: match on this.")
    detail: str = Field(description="Names the cause.")


class RefusalError(Exception):
    """A request gets this problem in place of an answer."""

    def __init__(self, code: Code, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        status = STATUS[code]
        self.problem = Problem(
            title=HTTPStatus(status).phrase, status=status, code=code, detail=detail
        )
        self.headers = {**_HEADERS.get(status, {}), **(headers or {})}

    def response(self) -> Response:
        problem = self.problem
        return Response(problem.model_dump_json(), problem.status, self.headers, MEDIA_TYPE)


def refusal_for(error: Exception) -> RefusalError | None:
    """None for an error that is the service's own fault."""
    if isinstance(error, RefusalError):
        return error
    if code := _LIBRARY_CODES.get(type(error)):
        return RefusalError(code, str(error))
    if isinstance(error, RequestValidationError):
        causes = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return RefusalError("invalid_option", f"Invalid option {causes}.")
    if isinstance(error, HTTPException) and error.status_code == 405:
        return RefusalError("method_not_allowed", "This route takes another method.", error.headers)
    if isinstance(error, HTTPException) and error.status_code == 404:
        return RefusalError("not_found", "There is no such route. /docs lists them.")
    return None


def failure(request_id: str) -> RefusalError:
    return RefusalError(
        "inference_failed", f"Captioning failed. The log has why, under {request_id}."
    )


def documented(
    *codes: Code, content: dict[str, Any] | None = None
) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for these codes, or for all that a request for a caption can meet."""
    chosen = codes or [c for c in get_args(Code) if c not in ("not_found", "method_not_allowed")]
    content = content or {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {
            "description": ", ".join(c for c in chosen if STATUS[c] == status),
            "content": content,
        }
        for status in sorted({STATUS[code] for code in chosen})
    }
