"""The examples in `/docs`, which work as they stand: each names a real model and holds a picture.

Without them Swagger UI makes up its own, and asks for a model named "string".
"""

import base64
import copy
import io
from typing import Any

from fastapi import FastAPI
from PIL import Image

from app.service import Service

Json = dict[str, Any]


def add_examples(app: FastAPI, service: Service) -> None:
    plain = app.openapi

    def openapi() -> Json:
        return _with_examples(plain(), service.registry.default)

    app.openapi = openapi  # type: ignore[method-assign]  # FastAPI's documented way to extend it


def _with_examples(document: Json, model: str) -> Json:
    document, bodies = copy.deepcopy(document), _bodies(model)
    for path, methods in document["paths"].items():
        for operation in methods.values():
            for parameter in operation.get("parameters", []):
                if (parameter["in"], parameter["name"]) == ("path", "name"):
                    parameter["example"] = model
            if path in bodies:
                operation["requestBody"]["content"]["application/json"]["example"] = bodies[path]
    return document


def _bodies(model: str) -> dict[str, Json]:
    Image.new("RGB", (8, 8), "teal").save(file := io.BytesIO(), "PNG")
    image = base64.b64encode(file.getvalue()).decode()
    url = f"data:image/png;base64,{image}"

    def said(**fields: object) -> list[Json]:
        return [{"role": "user", **fields}]

    chat = said(content=[{"type": "image_url", "image_url": {"url": url}}])
    items = said(content=[{"type": "input_image", "image_url": url}])
    asked = {"model": model, "stream": False}
    return {
        "/caption": {"image": image},
        "/caption/overlay": {"image": image},
        "/models/{name}": {"image": image},
        "/models/{name}/v1/chat/completions": {"messages": chat},
        "/v1/chat/completions": asked | {"messages": chat},
        "/v1/responses": asked | {"input": items},
        "/api/generate": asked | {"images": [image]},
        "/api/chat": asked | {"messages": said(images=[image])},
        "/api/show": {"model": model},
    }
