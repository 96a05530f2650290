"""What the protocols of chat models share: from a chat to its reply, whole or as it is written."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from fastapi import Request
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from app.http import uploads
from app.http.admission import Ticket
from app.http.uploads import Upload
from app.problems import RefusalError
from app.protocols.exchange import exchange_one, service_of
from app.protocols.protocol import text_of
from app.protocols.structured import Schema, Structure
from app.service import Service
from swincap.captions.options import parse_options
from swincap.captions.tags import KEYWORDS

_ASK_FOR_AN_IMAGE = "Send an image, and I will describe it."
# LLM Vision follows each caption with a request that has no image, and quotes it after these words.
_TITLE_REQUEST = "Create a title for this text: "
# Many plugins offer none but OpenAI's names, and Hugging Face's client sends "dummy".
_STANDS_FOR_THE_DEFAULT = re.compile(r"(chat)?gpt-|o\d|dummy$|https?://")


class Asked(NamedTuple):
    image: str | None  # the newest, as base64 or a URL
    text: str  # of the user's last message


class Part(BaseModel):
    """Of a message, in OpenAI's protocols."""

    text: str | None = None


class Chat(BaseModel):
    model: str | None = None
    stream: bool | None = None
    tool_choice: object = None

    @property
    def is_streamed(self) -> bool:
        return bool(self.stream)

    @abstractmethod
    def take_messages(self) -> Asked:
        """The request no longer holds them afterwards, since they may be large."""

    @abstractmethod
    def wanted_json(self) -> Schema | None:
        """Empty for JSON of any shape, and None for text."""


Question = TypeVar("Question", bound=Chat)


class Reply(Generic[Question]):
    """A model's answer to a chat. It is made in the background, and `text` grows meanwhile."""

    question: Question
    model: str

    def __init__(self, request: Request, shape: type[Question], name: str) -> None:
        self.text = ""
        self._service, self._shape, self._name = service_of(request), shape, name
        self._loop = asyncio.get_running_loop()
        self._texts = asyncio.Queue[str | Exception | None]()  # None comes last, if all goes well
        self._task = asyncio.ensure_future(self._run(request))

    @property
    def words(self) -> int:
        return len(self.text.split())

    async def begin(self) -> None:
        """Wait for the first text, which is all of it unless the question asked for a stream."""
        try:
            await self._grow()
        except BaseException:
            self._task.cancel()
            raise

    async def pieces(self) -> AsyncIterator[str]:
        """Raises a `RefusalError` if the reply fails after its first piece."""
        try:
            yield self.text
            while (piece := await self._grow()) is not None:
                if piece:
                    yield piece
        except ClientDisconnect:
            pass
        finally:
            self._task.cancel()

    async def _grow(self) -> str | None:
        if isinstance(text := await self._texts.get(), Exception):
            raise text
        if text is None:
            return None
        piece = text[len(self.text) :]
        self.text += piece
        return piece

    async def _run(self, request: Request) -> None:
        try:
            self._texts.put_nowait(await exchange_one(request, self._answer, uploads.read_raw))
            self._texts.put_nowait(None)
        except Exception as error:
            self._texts.put_nowait(error)

    async def _answer(self, upload: Upload, ticket: Ticket) -> str:
        service = self._service
        chat, text, structure = await service.aside(lambda: _take_image(upload, self._shape))
        model = await service.model(self._name or model_named(service, chat.model))
        self.question, self.model = chat, model.summary.name
        if not upload.data:  # as clients test a connection
            return text.partition(_TITLE_REQUEST)[2].strip() or _ASK_FOR_AN_IMAGE
        if structure:
            options = parse_options(attention=False, tags=KEYWORDS, text=service.settings.text)
        else:
            prompt = text.strip() if model.summary.head.prompt else None
            options = parse_options(attention=False, prompt=prompt, text=service.settings.text)
        result = await service.caption(upload, ticket, model, options, self._on_text)
        text = text_of(service, result)
        return structure.text_of(result.model_copy(update={"caption": text})) if structure else text

    def _on_text(self, text: str) -> None:
        """From a worker's thread. A reply that may be withheld cannot be sent as it is written."""
        if self.question.is_streamed and not self._service.settings.withhold_low_confidence:
            self._loop.call_soon_threadsafe(self._texts.put_nowait, text)


async def reply_to(request: Request, shape: type[Question], name: str = "") -> Reply[Question]:
    """Returns once there is text, so that an error before then has its own status.

    A `name` from the path wins over the body's.
    """
    reply = Reply(request, shape, name)
    await reply.begin()
    return reply


def text_in(content: Sequence[Part] | str | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content or [] if part.text)


def model_named(service: Service, name: str | None) -> str | None:
    known = service.registry.summaries
    if not name or name in known:
        return name
    name = name.removesuffix(":latest")
    return None if name not in known and _STANDS_FOR_THE_DEFAULT.match(name) else name


def _take_image(upload: Upload, shape: type[Question]) -> tuple[Question, str, Structure | None]:
    """Leaves the newest image as the upload's data, or else nothing."""
    chat = uploads.parse_json(upload.data, shape)
    if chat.tool_choice not in (None, "auto", "none"):
        raise RefusalError(
            "bad_request",
            "No model here calls tools. Leave out tool_choice, or give a JSON schema.",
        )
    (image, text), schema = chat.take_messages(), chat.wanted_json()
    if image is None and schema is not None:
        raise RefusalError("bad_request", "JSON is filled from an image, and the chat has none.")
    upload.data = b"" if image is None else uploads.decode_base64(image)
    return chat, text, None if schema is None else Structure(schema)
