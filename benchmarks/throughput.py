"""Photos a second through the service, against what timm's Swin-T can merely encode."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import timm
import torch
import typer

from benchmarks import load
from swincap.hardware import usable_cores


def eager_rate(
    model: torch.nn.Module, workers: int, threads: int, batch: int, seconds: float
) -> float:
    images = torch.randn(batch, 3, 224, 224)

    @torch.inference_mode()
    def work(_: int) -> float:
        torch.set_num_threads(threads)
        model(images)
        start, done = time.monotonic(), 0
        while time.monotonic() - start < seconds:
            model(images)
            done += batch
        return done / (time.monotonic() - start)

    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(work, range(workers)))


def main(seconds: float = 30, clients: int = 16) -> None:
    cores = usable_cores()
    print(f"{cores} cores, {torch.backends.cpu.get_cpu_capability()}")
    model = timm.create_model("swin_tiny_patch4_window7_224", num_classes=0).eval()
    rates = []
    for workers, threads in {(1, cores), (cores, 1)}:
        for batch in (1, 2, 4, 8):
            rates.append(eager_rate(model, workers, threads, batch, seconds / 10))
            print(
                f"eager fp32, {workers} workers x {threads} threads, batch {batch}: {rates[-1]:.1f}/s"
            )
    files = load.photos(64)
    with load.service("--device", "cpu") as running:
        for count, duration in ((1, seconds / 6), (clients, seconds)):
            answers = asyncio.run(load.closed_loop(running.port, files, count, duration))
            rate, failed = load.goodput(answers), sum(each.status != 200 for each in answers)
            print(
                f"service, {count} clients: {rate:.1f}/s, {rate / max(rates):.2f} times the best eager; "
                f"p50 {load.milliseconds(answers, 50):.0f} ms, p99 {load.milliseconds(answers, 99):.0f} ms, "
                f"{failed} failed"
            )
        print(f"peak resident memory: {max(running.resident):.0f} MB")


if __name__ == "__main__":
    typer.run(main)
