"""Readiness, liveness and metrics. They need no key."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from app.problems import RefusalError, documented
from app.protocols.exchange import service_of
from app.protocols.protocol import Protocol

router = APIRouter()


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.head("/health", include_in_schema=False)
@router.get("/health", responses=documented("not_ready"))
async def health(request: Request) -> Health:
    """200 only when a warmed-up model can answer. 503 while loading, draining or broken."""
    if (state := service_of(request).state) != "ready":
        raise RefusalError("not_ready", f"The service is {state}.")
    return Health()


@router.head("/health/live", include_in_schema=False)
@router.get("/health/live", responses=documented("not_ready"))
async def health_live(request: Request) -> Health:
    """200 while the process is well, also during loading. 503 when it needs a restart."""
    if not service_of(request).is_well:
        raise RefusalError("not_ready", "The service is broken.")
    return Health()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(
        generate_latest(service_of(request).metrics.registry), media_type=CONTENT_TYPE_LATEST
    )


PROBES = Protocol(router)
