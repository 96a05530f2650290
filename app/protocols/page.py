"""The web page, its files, and its sample photos."""

from pathlib import Path

from fastapi import FastAPI
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

_HERE = Path(__file__).parents[1]
_POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'self'"


def add_page(app: FastAPI) -> None:
    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_HERE / "web/index.html", headers={"Content-Security-Policy": _POLICY})

    for folder in ("web", "samples"):
        app.mount(f"/{folder}", StaticFiles(directory=_HERE / folder))
