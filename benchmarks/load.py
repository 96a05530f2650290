"""A service to measure, and clients light enough to share its cores. Loopback only."""

import asyncio
import contextlib
import io
import itertools
import shlex
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pillow_heif
import psutil
from PIL import Image

PROGRAM = str(Path(sys.executable).parent / "swincap")
SAMPLES = sorted((Path(__file__).parents[1] / "app" / "samples").glob("*.jpg"))
_BOUNDARY = "------------------------swincap0benchmark0form"
_PART = (
    f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n'
).encode()
_END = f"\r\n--{_BOUNDARY}--\r\n".encode()
_A_FOLDER = 250  # photos
_serials = itertools.count()


@dataclass
class Running:
    port: int
    process: subprocess.Popen[bytes]
    resident: list[float] = field(default_factory=list)  # MB with children, five times a second
    start_seconds: float = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def family(self) -> list[psutil.Process]:
        process = psutil.Process(self.process.pid)
        return [process, *process.children(recursive=True)]

    def pause(self) -> None:
        """An idle server may still poll, on the cores where another is being measured."""
        for each in self.family:
            each.suspend()

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        for each in self.family:
            each.resume()
        yield
        self.pause()


@dataclass(frozen=True)
class Answer:
    status: int  # 0 if the connection failed
    began: float
    ended: float

    @property
    def seconds(self) -> float:
        return self.ended - self.began


def service(*flags: str) -> contextlib.AbstractContextManager[Running]:
    return server(PROGRAM, "serve", "--host", "127.0.0.1", "--drain-seconds", "0", *flags)


@contextlib.contextmanager
def server(*command: str) -> Iterator[Running]:
    """Any command that takes --port and answers /health."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    began, quiet = time.monotonic(), subprocess.DEVNULL
    with subprocess.Popen([*command, "--port", str(port)], stdout=quiet, stderr=quiet) as process:
        running = Running(port, process)
        threading.Thread(target=_watch_memory, args=(running,), daemon=True).start()
        try:
            while asyncio.run(send(port, None, "/health")).status != 200:
                if process.poll() is not None:
                    sys.exit(f"The server did not start. To see why, run {shlex.join(command)}")
                time.sleep(0.05)
            running.start_seconds = time.monotonic() - began
            yield running
        finally:
            for child in running.family[1:]:
                child.kill()
            process.kill()


def _watch_memory(running: Running) -> None:
    while running.process.poll() is None:
        with contextlib.suppress(psutil.Error):
            running.resident.append(sum(each.memory_info().rss for each in running.family) / 1e6)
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


def write_album(folder: Path, files: Sequence[bytes], count: int) -> list[Path]:
    """That many JPEG files in subfolders, as a camera leaves them. `files` take turns."""
    paths = [folder / f"{n // _A_FOLDER}/IMG_{n:05}.jpg" for n in range(count)]
    for path, file in zip(paths, itertools.cycle(files)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file)
    return paths


def as_heic(photo: bytes) -> bytes:
    """In tiles of 512 pixels, as an iPhone writes it."""
    with Image.open(io.BytesIO(photo)) as image:
        heic = pillow_heif.from_pillow(image)
    heic.save(file := io.BytesIO(), quality=50, tile_size=512, enc_params={"preset": "superfast"})
    return file.getvalue()


async def send(
    port: int, photo: bytes | None, path: str = "/caption", *, hang_up: bool = False
) -> Answer:
    """POST a photo in a form, or GET with none. A serial number after it makes its bytes new."""
    began, status = time.monotonic(), 0
    before, after = (_PART, b"%012d" % next(_serials) + _END) if photo else (b"", b"")
    body = memoryview(photo or b"")
    head = (
        f"{'POST' if photo else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n"
        f"Content-Type: multipart/form-data; boundary={_BOUNDARY}\r\n"
        f"Content-Length: {len(before) + len(body) + len(after)}\r\n\r\n"
    )
    with contextlib.suppress(OSError, ValueError, IndexError):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            writer.write(head.encode() + before)
            for start in range(0, len(body), 2**18):
                writer.write(body[start : start + 2**18])
                await writer.drain()
            writer.write(after)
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
