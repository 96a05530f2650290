"""Uploads to photos, off the event loop and in bounded memory."""

import asyncio
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from PIL import Image

from app.http.uploads import Upload
from app.metrics import Metrics
from swincap.images import Photo, open_image

Result = TypeVar("Result")

_LARGE = 16_000_000  # pixels


class ImageDecoder:
    """Large pictures go one at a time, on a thread of their own.

    One of them can take a gigabyte and several seconds, from a file of a few kilobytes. So they
    must neither add up nor hold back ordinary photos.
    """

    def __init__(self, threads: int, metrics: Metrics) -> None:
        self.ordinary, self._large = _Lane(threads, "decode"), _Lane(1, "decode-large")
        self._timer = metrics.stages.labels("decode")
        self._threads = threads
        self._places = weakref.WeakKeyDictionary[Hashable, asyncio.Semaphore]()

    async def photo(
        self, upload: Upload, prepare: Callable[[Image.Image], Photo], request: Hashable
    ) -> Photo:
        """A request's photos join the line a few at a time, so that others get in between."""
        async with self._places.setdefault(request, asyncio.Semaphore(self._threads)):
            return await self._decode(upload, prepare)

    async def _decode(self, upload: Upload, prepare: Callable[[Image.Image], Photo]) -> Photo:
        def finish(image: Image.Image) -> Photo:
            with self._timer.time(), image:
                return prepare(image)

        def start() -> Photo | Image.Image:
            data, upload.data = upload.data, b""
            image = open_image(upload.unwrap(data))
            return image if image.width * image.height > _LARGE else finish(image)

        result = await self.ordinary.run(start)
        return (
            result if isinstance(result, Photo) else await self._large.run(lambda: finish(result))
        )

    def close(self) -> None:
        self.ordinary.pool.shutdown()
        self._large.pool.shutdown()


class _Lane:
    """Work waits here and not in the pool's queue, where it would outlive a cancelled request."""

    def __init__(self, threads: int, name: str) -> None:
        self.pool = ThreadPoolExecutor(threads, name)
        self._free = asyncio.Semaphore(threads)

    async def run(self, work: Callable[[], Result]) -> Result:
        await self._free.acquire()
        loop = asyncio.get_running_loop()
        future = self.pool.submit(work)
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(self._free.release))
        try:
            return await asyncio.wrap_future(future)
        finally:
            del future  # an error's traceback would otherwise hold its own future, and the image
