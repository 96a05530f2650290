"""What the protocols of chat models share. Prompts are ignored: the last image is the question."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from fastapi import Request
from pydantic import BaseModel

from app.http import uploads
from app.http.admission import Ticket
from app.http.uploads import Upload
from app.protocols.exchange import exchange_one, service_of
from app.protocols.protocol import TEXT_ALONE, text_of
from app.protocols.structured import Schema, Structure
from app.service import Service
from swincap.captions.options import Options
from swincap.captions.tagging import KEYWORDS

_ASK_FOR_AN_IMAGE = "Send an image, and I will describe it."
_WITH_TAGS = Options(attention=False, tags=KEYWORDS)
# Many plugins offer none but OpenAI's names, and Hugging Face's client sends "dummy".
_STANDS_FOR_THE_DEFAULT = re.compile(r"(chat)?gpt-|o\d|dummy$|https?://")


class Chat(BaseModel):
    model: str | None = None
    stream: bool | None = None

    @abstractmethod
    def take_images(self) -> list[str]:
        """Each as base64 or a URL. The request no longer holds them."""

    @abstractmethod
    def wanted_json(self) -> Schema | None:
        """Empty for JSON of any shape, and None for text."""


Question = TypeVar("Question", bound=Chat)


@dataclass(frozen=True)
class Reply(Generic[Question]):
    question: Question
    model: str
    text: str

    @property
    def words(self) -> int:
        return len(self.text.split())


async def reply_to(request: Request, shape: type[Question], name: str = "") -> Reply[Question]:
    """A `name` from the path wins over the body's."""
    service = service_of(request)

    async def answer(upload: Upload, ticket: Ticket) -> Reply[Question]:
        chat, structure = await service.aside(lambda: _take_image(upload, shape))
        model = await service.model(name or model_named(service, chat.model))
        if not upload.data:  # as clients test a connection
            return Reply(chat, model.info.name, _ASK_FOR_AN_IMAGE)
        result = await service.caption(
            upload, ticket, model, _WITH_TAGS if structure else TEXT_ALONE
        )
        text = text_of(service, result)
        if structure:
            text = structure.text_of(result.model_copy(update={"caption": text}))
        return Reply(chat, model.info.name, text)

    return await exchange_one(request, answer, uploads.read_raw)


def model_named(service: Service, name: str | None) -> str | None:
    registry = service.registry
    if not name or name in registry.models or name in registry.dormant:
        return name
    name = name.removesuffix(":latest")
    return None if name not in registry.models and _STANDS_FOR_THE_DEFAULT.match(name) else name


def _take_image(upload: Upload, shape: type[Question]) -> tuple[Question, Structure | None]:
    """Leaves the last image that is not a link as the upload's data, or else nothing."""
    chat = uploads.parse_json(upload.data, shape)
    images, schema = chat.take_images(), chat.wanted_json()
    inline = [each for each in images if not each[:8].lower().startswith(("http://", "https://"))]
    upload.data = uploads.decode_base64((inline or images)[-1]) if images else b""
    return chat, Structure(schema) if images and schema is not None else None
