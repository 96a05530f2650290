"""What the service does past its capacity, and with clients and files that misbehave."""

import asyncio
import statistics
import struct
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import typer
import uvloop

from benchmarks import load
from benchmarks.load import Answer, Running


def statuses(answers: Sequence[Answer]) -> dict[int, int]:
    return dict(Counter(each.status for each in answers))


async def flood(running: Running, files: Sequence[bytes], seconds: float) -> None:
    capacity = load.goodput(await load.closed_loop(running.port, files, 16, seconds / 4))
    mark = len(running.resident)
    answers, probes = await asyncio.gather(
        load.open_loop(running.port, files, 10 * capacity, seconds),
        load.open_loop(running.port, [None], 10, seconds, "/health/live"),
    )
    refused, memory = [each for each in answers if each.status == 503], running.resident[mark:]
    quarters = [round(max(memory[n * len(memory) // 4 :][: len(memory) // 4])) for n in range(4)]
    print(f"capacity {capacity:.1f}/s; at ten times that for {seconds:g} s: {statuses(answers)}")
    print(f"  goodput {load.goodput(answers) / capacity:.0%} of capacity")
    print(f"  503 p99 {load.milliseconds(refused, 99):.0f} ms")
    print(f"  /health/live {statuses(probes)}, p99 {load.milliseconds(probes, 99):.0f} ms")
    print(f"  peak MB in each quarter: {quarters}")


async def large_photos(running: Running, files: Sequence[bytes], seconds: float) -> None:
    answers = await load.closed_loop(running.port, files, 100, seconds)
    print(f"100 clients, {len(files[0]) / 1e6:.0f} MB photos: {statuses(answers)}")
    print(f"  peak {max(running.resident):.0f} MB")


async def hang_ups(running: Running, files: Sequence[bytes]) -> None:
    await asyncio.gather(*(load.send(running.port, files[0], hang_up=True) for _ in range(200)))
    answer = await load.send(running.port, files[1])
    print(f"after 200 clients hung up: {answer.status} in {answer.seconds * 1000:.0f} ms")


def beside_a_costly_batch(running: Running, files: Sequence[bytes]) -> None:
    with httpx.Client(base_url=running.url, timeout=60, trust_env=False) as client:

        def seconds() -> float:
            time.sleep(0.1)
            return (
                client.post("/caption", content=files[0]).raise_for_status().elapsed.total_seconds()
            )

        alone, beside = statistics.median(seconds() for _ in range(20)), []
        with ThreadPoolExecutor(1) as pool:
            form = [("image", ("a.jpg", file)) for file in files]
            batch = pool.submit(
                client.post, "/caption/batch?num_captions=10&beam_size=10", files=form
            )
            while not batch.done():
                beside.append(seconds() / alone)
    answer = batch.result()
    print(f"a costly batch: {answer.status_code} in {answer.elapsed.total_seconds():.1f} s")
    print(f"  {len(beside)} requests beside it, against {1000 * alone:.0f} ms alone:")
    print(f"  median {statistics.median(beside):.1f} times as long, worst {max(beside):.1f}")


def too_large(running: Running) -> None:
    """Under a cap on address space, which a decoder that believed the header would break."""
    process = psutil.Process(running.process.pid)
    cap = process.memory_info().vms + 2**29
    process.rlimit(psutil.RLIMIT_AS, (cap, cap))
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0)
    png = (
        b"\x89PNG\r\n\x1a\n\0\0\0\r"
        + header
        + struct.pack(">I", zlib.crc32(header))
        + b"\0\0\0\0IDAT"
    )
    bodies: dict[str, bytes | Iterator[bytes]] = {
        "80 MiB": bytes(80 * 2**20),
        "80 MiB, chunked": (bytes(2**20) for _ in range(80)),
        f"{len(png)} bytes that declare 60000x60000": png,
    }
    with httpx.Client(base_url=running.url, trust_env=False) as client:
        for name, body in bodies.items():
            start = time.monotonic()
            status = client.post("/caption", content=body).status_code
            print(f"{name}: {status} in {(time.monotonic() - start) * 1000:.0f} ms")


def main(seconds: float = 60) -> None:
    files, large = load.photos(64), load.photos(1, (6000, 4000), quality=98, grain=14)
    with load.service("--device", "cpu") as running:
        beside_a_costly_batch(running, files)
        uvloop.run(flood(running, files, seconds))
        uvloop.run(hang_ups(running, files))
        uvloop.run(large_photos(running, large, seconds / 3))
        too_large(running)


if __name__ == "__main__":
    typer.run(main)
