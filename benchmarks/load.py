"""A service to measure, and clients light enough to share its cores. Loopback only."""

import asyncio
import contextlib
import io
import itertools
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

SAMPLES = sorted((Path(__file__).parents[1] / "app" / "samples").glob("*.jpg"))
_serials = itertools.count()


@dataclass
class Running:
    port: int
    process: subprocess.Popen[bytes]
    resident: list[float] = field(
        default_factory=list
    )  # MB, with any children, five times a second

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Answer:
    status: int  # 0 if the connection failed
    began: float
    ended: float

    @property
    def seconds(self) -> float:
        return self.ended - self.began


@contextlib.contextmanager
def service(*flags: str) -> Iterator[Running]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(Path(sys.executable).parent / "swincap"), "serve", "--host", "127.0.0.1"]
    with subprocess.Popen(
        [*command, "--port", str(port), *flags], stderr=subprocess.DEVNULL
    ) as process:
        running = Running(port, process)
        threading.Thread(target=_watch_memory, args=(running,), daemon=True).start()
        try:
            while not _is_ready(running):
                if process.poll() is not None:
                    sys.exit("The service did not start. Run `swincap serve` to see why.")
                time.sleep(0.2)
            yield running
        finally:
            process.terminate()


def _is_ready(running: Running) -> bool:
    try:
        return httpx.get(f"{running.url}/health", trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def _watch_memory(running: Running) -> None:
    process = psutil.Process(running.process.pid)
    while running.process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children()]
            running.resident.append(sum(each.memory_info().rss for each in family) / 1e6)
        time.sleep(0.2)


def photos(
    count: int, size: tuple[int, int] = (640, 480), quality: int = 90, grain: float = 0
) -> list[bytes]:
    """Different crops of the samples, as JPEG. Grain makes the file larger, as a sensor's does."""
    random, files = np.random.default_rng(0), []
    for sample in itertools.islice(itertools.cycle(SAMPLES), count):
        with Image.open(sample) as image:
            left, top, right, bottom = random.uniform(0, 0.25, 4) * (image.size * 2)
            box = (left, top, image.width - right, image.height - bottom)
            pixels = np.array(image.resize(size, box=box), np.float32)
        if grain:
            pixels += grain * random.standard_normal(pixels.shape, np.float32)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            file := io.BytesIO(), "JPEG", quality=quality
        )
        files.append(file.getvalue())
    return files


async def send(
    port: int, photo: bytes | None, path: str = "/caption", *, hang_up: bool = False
) -> Answer:
    """POST a photo, or GET with none. A serial number after it makes its bytes new each time."""
    began, status = time.monotonic(), 0
    serial = b"%012d" % next(_serials) if photo else b""
    head = f"{'POST' if photo else 'GET'} {path} HTTP/1.1\r\nHost: bench\r\nConnection: close\r\n"
    body = memoryview(photo or b"")
    with contextlib.suppress(OSError, ValueError, IndexError):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            writer.write(f"{head}Content-Length: {len(body) + len(serial)}\r\n\r\n".encode())
            for start in range(0, len(body), 2**18):
                writer.write(body[start : start + 2**18])
                await writer.drain()
            writer.write(serial)
            if not hang_up:
                status = int((await reader.read()).split(maxsplit=2)[1])
    return Answer(status, began, time.monotonic())


async def closed_loop(
    port: int, files: Sequence[bytes], clients: int, seconds: float
) -> list[Answer]:
    """Each client sends its next photo once it has an answer, or a second after a refusal."""
    end, stream, answers = time.monotonic() + seconds, itertools.cycle(files), []

    async def client() -> None:
        while time.monotonic() < end:
            answers.append(answer := await send(port, next(stream)))
            if answer.status != 200:
                await asyncio.sleep(1)

    await asyncio.gather(*(client() for _ in range(clients)))
    return answers


async def open_loop(
    port: int, files: Sequence[bytes | None], rate: float, seconds: float, path: str = "/caption"
) -> list[Answer]:
    """Requests leave on time, whether or not the earlier ones were answered."""
    start, sent = time.monotonic(), []
    for number in range(round(rate * seconds)):
        await asyncio.sleep(start + number / rate - time.monotonic())
        sent.append(asyncio.ensure_future(send(port, files[number % len(files)], path)))
    return await asyncio.gather(*sent)


def goodput(answers: Sequence[Answer]) -> float:
    """Captions a second, from the first request to the last answer."""
    span = max(each.ended for each in answers) - min(each.began for each in answers)
    return sum(each.status == 200 for each in answers) / span


def milliseconds(answers: Sequence[Answer], percentile: float) -> float:
    return 1000 * float(np.percentile([each.seconds for each in answers], percentile))
