"""Request bodies, as the OpenAPI document shows them."""

from typing import Any

from app.http.requests import JsonImage
from app.http.uploads import MAX_BATCH_FILES

ANY_JSON: dict[str, Any] = {"application/json": {}}
_FILE = {"type": "string", "format": "binary"}


def _form(field: str, schema: dict[str, Any]) -> dict[str, Any]:
    form = {"type": "object", "properties": {field: schema}, "required": [field]}
    return {"multipart/form-data": {"schema": form}}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    """For OpenAPI alone. FastAPI would read a declared body whole, before admission."""
    return {"requestBody": {"required": True, "content": content}}


ONE_IMAGE = request_body(
    _form("image", _FILE)
    | {"application/json": {"schema": JsonImage.model_json_schema()}}
    | {"application/octet-stream": {"schema": _FILE}}
)
MANY_IMAGES = request_body(
    _form(
        "image",
        {"type": "array", "items": _FILE, "minItems": 1, "maxItems": MAX_BATCH_FILES},
    )
)
