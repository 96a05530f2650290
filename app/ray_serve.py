"""The same application as a Ray Serve deployment: `serve run deploy/ray.yaml`."""

import asyncio
from typing import Any

from fastapi import FastAPI
from ray import serve

from app.api import create_app
from app.service import Service
from app.settings import Settings


class Replica:
    async def __init__(self, flags: dict[str, Any]) -> None:  # type: ignore[misc]
        """Ray sends a replica no request until this returns, so it waits for the models."""
        self._service = Service(Settings(**flags))
        self._service.start()
        await asyncio.wrap_future(self._service.loaded)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._service)

    def check_health(self) -> None:
        if not self._service.is_well:
            raise RuntimeError("The service is broken.")


def build(flags: dict[str, Any]) -> serve.Application:
    """`flags` are the service's settings. Replicas and resources are in Ray's own config."""
    application: serve.Application = serve.deployment(
        serve.ingress()(Replica), name="swincap"
    ).bind(flags)
    return application
