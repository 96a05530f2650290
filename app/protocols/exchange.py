"""A request for captions, from admission to answer, ended early by its deadline or its client."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from app.http import uploads
from app.http.admission import Ticket
from app.http.uploads import Chunks, Upload
from app.problems import Code, RefusalError, failure, refusal_for
from app.service import Service

Result = TypeVar("Result")
Reader = Callable[[Request, Chunks], Awaitable[list[Upload]]]
Work = Callable[[Upload, Ticket], Awaitable[Result]]

_log = logging.getLogger(__name__)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def exchange_one(
    request: Request, work: Work[Result], read: Reader = uploads.read_one
) -> Result:
    ((_, result),) = await exchange_all(request, work, read, uploads.body_limit(request))
    if isinstance(result, RefusalError):
        raise result
    return result


async def exchange_all(
    request: Request, work: Work[Result], read: Reader, limit: int
) -> list[tuple[str, Result | RefusalError]]:
    """Each file's name, with its result or its own refusal."""
    service = service_of(request)
    settings = service.settings
    limit = min(limit, service.admission.max_body)
    declared = request.headers.get("content-length", "")
    length = int(declared) if declared.isdecimal() else 0
    if length > limit:
        raise uploads.too_large(limit)
    deadline = asyncio.get_running_loop().time() + settings.request_timeout

    async def attempt(upload: Upload) -> Result | RefusalError:
        try:
            return await work(upload, ticket)
        except Exception as error:
            if refusal := refusal_for(error):  # anew, without the traceback that holds the image
                return RefusalError(refusal.problem.code, refusal.problem.detail)
            _log.exception("Captioning failed", extra={"request_id": request.state.request_id})
            return failure(request.state.request_id)

    await service.admission.settle(1)
    with service.admission.admit(length) as ticket:
        chunks = uploads.receive(request, ticket, limit, settings.upload_timeout)
        stalled = "The body stopped arriving, or came too slowly."
        async with _until(deadline, "upload_timeout", stalled), contextlib.aclosing(chunks):
            with service.metrics.stages.labels("upload").time():
                files = await read(request, chunks)
        await service.admission.settle(len(files))
        ticket.enqueue(len(files))
        late = f"No answer within {settings.request_timeout:g} seconds."
        async with _until(deadline, "deadline", late):
            results = await _while_connected(request, [attempt(upload) for upload in files])
    return [(upload.filename, result) for upload, result in zip(files, results, strict=True)]


@contextlib.asynccontextmanager
async def _until(deadline: float, code: Code, detail: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except TimeoutError:
        raise RefusalError(code, detail) from None


async def _while_connected(
    request: Request, work: list[Coroutine[Any, Any, Result]]
) -> list[Result]:
    """With the body read, the one message that can still come is that the client has gone."""

    async def departure() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    results, gone = asyncio.gather(*work), asyncio.ensure_future(departure())
    try:
        either: list[asyncio.Future[Any]] = [results, gone]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not results.done():
            raise ClientDisconnect
        return results.result()
    finally:
        gone.cancel()
        results.cancel()
        results.add_done_callback(lambda each: each.cancelled() or each.exception())
