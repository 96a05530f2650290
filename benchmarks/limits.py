"""Yardsticks for the service's speed, measured on the same cores."""

import io
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from swincap.captioner import load_model
from swincap.captions.options import Options
from swincap.model import caption_batch, prepare
from swincap.runtime.onnx_graph import RUNTIME_OPS, Graph, open_session
from swincap.system.hardware import usable_cores


def calls_a_second(call: Callable[[], object], workers: int, threads: int, seconds: float) -> float:
    @torch.inference_mode()
    def work(_: int) -> float:
        torch.set_num_threads(threads)
        call()
        start, done = time.monotonic(), 0
        while time.monotonic() - start < seconds:
            call()
            done += 1
        return done / (time.monotonic() - start)

    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(work, range(workers)))


def eager_encoding_rate(seconds: float) -> float:
    """Photos a second that timm's Swin-T can merely encode in fp32, at its best setting."""
    model, cores = timm.create_model("swin_tiny_patch4_window7_224").eval(), usable_cores()
    return max(
        batch * calls_a_second(partial(model, torch.randn(batch, 3, 224, 224)), *split, seconds)
        for split in {(1, cores), (cores, 1)}
        for batch in (1, 2, 4, 8)
    )


def int8_operations_a_second(seconds: float) -> float:
    """The best of a few square products, with one on each core."""
    random, rates = np.random.default_rng(0), []
    for side in (256, 512, 1024):
        graph, scale = Graph(rows="uint8"), np.float32(1)
        matrix = random.integers(-64, 64, (side, side), np.int8)
        product = graph.op("MatMulIntegerToFloat", "rows", matrix, scale, scale, domain=RUNTIME_OPS)
        session = open_session(graph.finish(product).SerializeToString())
        call = partial(session.run, None, {"rows": matrix.view(np.uint8)})
        rates.append(2 * side**3 * calls_a_second(call, usable_cores(), 1, seconds))
    return max(rates)


def operations_a_photo(file: bytes) -> int:
    """In the matrix products of the encoder and the search. A multiply-add counts as two."""
    model = load_model("en", device="cpu", reference=True)
    with FlopCounterMode(display=False) as counter:
        caption_batch(model, [prepare(model, file, Options())], Options())
    return int(counter.get_total_flops())


def pillow_seconds(files: Sequence[bytes]) -> float:
    """To decode a photo in full, and resize it."""

    def read(file: bytes) -> None:
        Image.open(io.BytesIO(file)).resize((224, 224), Image.Resampling.BICUBIC)

    return statistics.median(timeit.timeit(partial(read, file), number=1) for file in [*files] * 3)


def import_torch_seconds() -> float:
    """The process ends at once, since PyTorch takes a while to shut down."""
    run = partial(subprocess.run, [sys.executable, "-c", "import os, torch; os._exit(0)"])
    return statistics.median(timeit.repeat(run, number=1, repeat=3))
