"""Hugging Face's image-to-text protocol. It returns the caption's text alone."""

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from app.problems import documented
from app.protocols.auth import check_key
from app.protocols.exchange import exchange_one, service_of
from app.protocols.openapi import ONE_IMAGE
from app.protocols.protocol import Protocol, text_of
from swincap.captions.options import Options

router = APIRouter(dependencies=[Depends(check_key)], tags=["Other clients"])


class GeneratedText(BaseModel):
    generated_text: str


@router.post("/models/{name}", responses=documented(), openapi_extra=ONE_IMAGE)
async def image_to_text(request: Request, name: str) -> list[GeneratedText]:
    """Hugging Face's image-to-text."""
    service = service_of(request)
    model = await service.model(name)
    options = Options(attention=False, text=service.settings.text)
    result = await exchange_one(
        request, lambda upload, ticket: service.caption(upload, ticket, model, options)
    )
    return [GeneratedText(generated_text=text_of(service, result))]


HUGGING_FACE = Protocol(router)
