"""The web page, its files, its sample photos, and the API's reference."""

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
from swincap.images import decode

_HERE = Path(__file__).parents[1]
_POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'self'"
_PREVIEW_SIZE = 896


def add_page(app: FastAPI) -> None:
    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_HERE / "web/index.html", headers={"Content-Security-Policy": _POLICY})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_HERE / "web/docs.html")

    app.post("/web/preview", include_in_schema=False, dependencies=[Depends(check_key)])(_preview)
    for folder in ("web", "samples"):
        app.mount(f"/{folder}", StaticFiles(directory=_HERE / folder))


async def _preview(request: Request) -> Response:
    """The picture as the service reads it: a square, which the page stretches back."""
    service = service_of(request)

    async def draw(upload: Upload, ticket: Ticket) -> bytes:
        prepare = functools.partial(decode, size=_PREVIEW_SIZE, reduced_scale=True)
        photo, file = await service.photo(upload, ticket, prepare), io.BytesIO()
        await service.aside(lambda: Image.fromarray(photo.pixels).save(file, "JPEG", quality=88))
        return file.getvalue()

    return Response(await exchange_one(request, draw), media_type="image/jpeg")
