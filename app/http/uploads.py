"""From a request's body to the bytes of its images."""

import asyncio
import base64
import binascii
import contextlib
import functools
import io
import sys
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from app.http.admission import Ticket
from app.http.compression import Unpacker
from app.http.requests import CaptionQuery, JsonImage
from app.problems import RefusalError
from swincap.images import MAX_BYTES
from swincap.specs import describe

Chunks = AsyncGenerator[bytes, None]
Body = TypeVar("Body", bound=BaseModel)

MAX_BATCH_FILES = 64
MAX_BATCH_BYTES = 512 * 2**20
_WRAPPING = 2**20  # allowed around an image, for a form's or JSON's own text
_MAX_JSON_VALUES = 100_000  # each costs the parser far more memory than its text
_FIELDS = ("image", "file")


@dataclass
class Upload:
    data: bytes
    filename: str = ""
    unwrap: Callable[[bytes], bytes] = bytes  # from `data` to the image; slow, so for a thread


def media_type(request: Request) -> str:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return "application/json" if kind.endswith("+json") else kind


def body_limit(request: Request) -> int:
    """The most bytes that one image can need in this request's form."""
    limits = {
        "multipart/form-data": MAX_BYTES + _WRAPPING,
        "application/json": MAX_BYTES * 11 // 8 + _WRAPPING,  # base64, perhaps with line breaks
    }
    return limits.get(media_type(request), MAX_BYTES)


def too_large(limit: int) -> RefusalError:
    return RefusalError("too_large", f"The body is over {limit >> 20} MiB. Scale the image down.")


async def receive(request: Request, ticket: Ticket, limit: int, patience: float) -> Chunks:
    """The body as it arrives, unpacked and charged to the ticket. A stall raises TimeoutError."""
    sent, total, unpacker = 0, 0, Unpacker(request.headers.get("content-encoding", ""))
    async with contextlib.aclosing(request.stream()) as stream:
        while True:
            async with asyncio.timeout(patience) as timer:
                ticket.on_evicted = lambda: None if timer.expired() else timer.reschedule(0)
                try:
                    chunk = await anext(stream, None)
                finally:
                    ticket.on_evicted = lambda: None
            if chunk is None:
                unpacker.finish()
                return
            sent += len(chunk)
            async with contextlib.aclosing(unpacker.pieces(chunk)) as pieces:
                async for piece in pieces:
                    total += len(piece)
                    if max(sent, total) > limit:
                        raise too_large(limit)
                    ticket.received(len(piece))
                    yield piece


async def read_one(request: Request, chunks: Chunks) -> list[Upload]:
    """A form's file, JSON, or under any other content type the bytes themselves."""
    kind = media_type(request)
    if kind == "application/json":
        unwrap = functools.partial(_image_in_json, _options_of(request))
        return [Upload(await _read_whole(chunks), unwrap=unwrap)]
    if kind != "multipart/form-data":
        return await read_raw(request, chunks)
    files = await _read_form(request, chunks)
    images = [upload for field, upload in files if field in _FIELDS]
    if len(images) > 1:
        raise RefusalError("bad_request", "The form has several images. Use /caption/batch.")
    if not images:
        raise RefusalError(
            "bad_request",
            "The form has no file in `image` or `file`. With curl: -F image=@photo.jpg",
        )
    if not images[0].data:
        raise RefusalError("bad_request", "The uploaded file is empty.")
    return images


async def read_raw(request: Request, chunks: Chunks) -> list[Upload]:
    return [Upload(await _read_whole(chunks))]


async def read_many(request: Request, chunks: Chunks) -> list[Upload]:
    """Every file of a form, in order, whatever its field."""
    is_form = media_type(request) == "multipart/form-data"
    files = await _read_form(request, chunks) if is_form else []
    if not files:
        raise RefusalError("bad_request", "Send a multipart form with at least one file.")
    return [upload for _, upload in files]


async def _read_whole(chunks: Chunks) -> bytes:
    buffer = io.BytesIO()  # hands over its bytes without a second copy
    async for chunk in chunks:
        buffer.write(chunk)
    if not buffer.tell():
        raise RefusalError("bad_request", "The body is empty. Send an image.")
    return buffer.getvalue()


class _FormParser(MultiPartParser):
    spool_max_size = sys.maxsize  # admission bounds memory, and the disk may be read-only
    ended = False

    def on_end(self) -> None:
        self.ended = True

    async def parse(self) -> FormData:
        """Starlette accepts a form that is cut short, and leaves its last file open."""
        form = await super().parse()
        if not self.ended:
            for file in self._files_to_close_on_error:
                file.close()
            raise MultiPartException("It has no closing boundary.")
        return form


async def _read_form(request: Request, chunks: Chunks) -> list[tuple[str, Upload]]:
    parser = _FormParser(request.headers, chunks, max_files=MAX_BATCH_FILES, max_fields=64)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        if str(error).startswith("Too many files"):
            raise RefusalError("too_large", f"The form has over {MAX_BATCH_FILES} files.") from None
        raise RefusalError("bad_request", f"The form is malformed. {error}") from None
    files = []
    for field, value in form.multi_items():
        if isinstance(value, UploadFile):
            with value.file as file:
                data = file._file.getvalue()  # type: ignore[attr-defined]  # `read` would copy it
                files.append((field, Upload(data, value.filename or "")))
    _refuse_options_in_body(_options_of(request) & set(form.keys()))
    return files


def _options_of(request: Request) -> set[str]:
    """Many clients send a `text` or a `prompt` to any model. One that takes none ignores it."""
    harmless = {"text"} if getattr(request.state, "takes_prompt", False) else {"text", "prompt"}
    return CaptionQuery.model_fields.keys() - harmless


def _refuse_options_in_body(names: set[str]) -> None:
    if names:
        raise RefusalError("bad_request", f"Put {min(names)} in the query string, not the body.")


def _image_in_json(options: set[str], body: bytes) -> bytes:
    parsed = parse_json(body, JsonImage)
    _refuse_options_in_body(options & set(parsed.model_extra or ()))
    return decode_base64(parsed.image)


def parse_json(body: bytes, shape: type[Body]) -> Body:
    if body.count(b",") > _MAX_JSON_VALUES:
        raise RefusalError("too_large", f"The JSON has over {_MAX_JSON_VALUES} values.")
    try:
        return shape.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise RefusalError(
            "bad_request", f"The JSON is not as expected. {describe(error)[:300]}."
        ) from None


def decode_base64(text: str) -> bytes:
    """Bare or as a data: URL, in either alphabet, wrapped or not, padded or not."""
    text = text.strip()
    if text[:8].lower().startswith(("http://", "https://")):
        raise RefusalError("bad_request", "The service fetches no URLs. Send the image as base64.")
    encoded = (text.partition(",")[2] if text[:5].lower() == "data:" else text).encode()
    if 0 < encoded.count(b"%") <= _MAX_JSON_VALUES:
        encoded = unquote_to_bytes(encoded)
    encoded = encoded.translate(bytes.maketrans(b"-_", b"+/"), b" \t\r\n").rstrip(b"=")
    try:
        image = base64.b64decode(encoded + b"=" * (-len(encoded) % 4), validate=True)
    except binascii.Error:
        raise RefusalError(
            "bad_request", "The image is not base64, nor a data: URL of it."
        ) from None
    if not image:
        raise RefusalError("bad_request", "The image is empty.")
    return image
