"""The two web pages, their files, the sample photos, and the API's reference."""

import functools
import io
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from PIL import Image
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from app.http.admission import Ticket
from app.http.uploads import Upload
from app.protocols.auth import check_key
from app.protocols.exchange import exchange_one, service_of
from swincap.images import Photo, decode

_HERE = Path(__file__).parents[1]
_POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'self'"
_PREVIEW_SIZE = 896


def add_page(app: FastAPI) -> None:
    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_HERE / "web/index.html", headers={"Content-Security-Policy": _POLICY})

    @app.api_route("/review", methods=["GET", "HEAD"], include_in_schema=False)
    async def review() -> FileResponse:
        return FileResponse(_HERE / "web/review.html", headers={"Content-Security-Policy": _POLICY})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_HERE / "web/docs.html")

    app.post("/web/preview", include_in_schema=False, dependencies=[Depends(check_key)])(_preview)
    for folder in ("web", "samples"):
        app.mount(f"/{folder}", StaticFiles(directory=_HERE / folder))


async def _preview(request: Request) -> Response:
    """The picture as the service reads it, for one that a browser would show otherwise."""
    service = service_of(request)

    async def draw(upload: Upload, ticket: Ticket) -> bytes:
        prepare = functools.partial(decode, size=_PREVIEW_SIZE, reduced_scale=True)
        photo = await service.photo(upload, ticket, prepare)
        return await service.aside(lambda: _jpeg_of(photo))

    return Response(await exchange_one(request, draw), media_type="image/jpeg")


def _jpeg_of(photo: Photo) -> bytes:
    """A photo is decoded to a square. This gives it back its shape."""
    scale = _PREVIEW_SIZE / max(photo.width, photo.height)
    size = max(1, round(scale * photo.width)), max(1, round(scale * photo.height))
    Image.fromarray(photo.pixels).resize(size).save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()
