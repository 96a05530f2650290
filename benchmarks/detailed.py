"""The speed of en-detailed beside two other ways to run its model, and what a flood of it does."""

import asyncio
import base64
import contextlib
import io
import itertools
import shutil
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx
import torch
import transformers
import typer
import uvloop
from PIL import Image

from benchmarks import load
from benchmarks.gguf_files import write_gguf
from benchmarks.intervals import median_and_range, print_table
from swincap.bundles.store import find_model
from swincap.bundles.vlm import VlmBundle, read_vlm_bundle
from swincap.system.hardware import cache_folder, usable_cores

MODEL, CLIENTS, ROUNDS = "en-detailed", 8, 3
_MOST_TOKENS = 30

Captioning = Callable[[Sequence[bytes]], list[str]]
Trial = Callable[[float], tuple[float, float]]  # from seconds to photos a second, and their words


def closed_loop(
    caption: Captioning, files: Sequence[bytes], workers: int, batch: int, seconds: float
) -> tuple[float, float]:
    """Each worker sends its next batch when it has the answers to its last."""
    stream, start, words = itertools.cycle(files), time.monotonic(), list[int]()

    def work(_: int) -> float:
        done = 0
        while not done or time.monotonic() < start + seconds:
            words.extend(len(each.split()) for each in caption([*itertools.islice(stream, batch)]))
            done += batch
        return done

    with ThreadPoolExecutor(workers) as pool:
        total = sum(pool.map(work, range(workers)))
    return total / (time.monotonic() - start), statistics.fmean(words)


def in_transformers(bundle: VlmBundle, files: Sequence[bytes]) -> Trial:
    """With no server around it, one tile, and a caption that starts with "A" and ends at a stop."""
    name, revision = bundle.encoder.repository or "", bundle.encoder.revision
    one_tile = {"do_image_splitting": False, "size": {"longest_edge": 512}}
    processor = transformers.AutoProcessor.from_pretrained(name, revision=revision, **one_tile)
    content = [{"type": "image"}, {"type": "text", "text": bundle.manifest.prompt}]
    chat = [{"role": "user", "content": content}]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True) + " A"
    ends = processor.tokenizer.convert_tokens_to_ids([".", "<end_of_utterance>"])

    def trial(model: transformers.PreTrainedModel, workers: int) -> Trial:
        def caption(batch: Sequence[bytes]) -> list[str]:
            torch.set_num_threads(usable_cores() // workers)
            images = [[Image.open(io.BytesIO(each))] for each in batch]
            inputs = processor(text=[prompt] * len(batch), images=images, return_tensors="pt")
            written = model.generate(  # type: ignore[operator]
                **inputs, max_new_tokens=_MOST_TOKENS, do_sample=False, eos_token_id=ends
            )
            new = written[:, inputs["input_ids"].shape[1] - 1 :]
            return list(processor.batch_decode(new, skip_special_tokens=True))

        caption(files[:1])
        return lambda seconds: closed_loop(caption, files, workers, CLIENTS // workers, seconds)

    trials = {}
    for dtype in (torch.bfloat16, torch.float32):
        model = transformers.AutoModelForImageTextToText.from_pretrained(
            name, revision=revision, dtype=dtype
        )
        for workers in {1, min(usable_cores(), CLIENTS)}:
            trials[f"{dtype}, {workers} x {CLIENTS // workers} photos"] = trial(model, workers)
    rates = {setting: each(0)[0] for setting, each in trials.items()}
    print("transformers:", "; ".join(f"{rate:.2f} a second in {k}" for k, rate in rates.items()))
    return trials[max(rates, key=rates.__getitem__)]


def served(running: load.Running, ask: Callable[[httpx.Client, bytes], str]) -> Trial:
    files = load.photos(64)

    def trial(seconds: float) -> tuple[float, float]:
        with (
            running.awake(),
            httpx.Client(base_url=running.url, timeout=600, trust_env=False) as client,
        ):
            return closed_loop(lambda one: [ask(client, one[0])], files, CLIENTS, 1, seconds)

    running.pause()
    return trial


def ask_swincap(client: httpx.Client, file: bytes) -> str:
    response = client.post(f"/caption?model={MODEL}", content=file).raise_for_status()
    return str(response.json()["caption"])


@contextlib.contextmanager
def in_llama_cpp(bundle: VlmBundle, program: str) -> Iterator[Trial]:
    language, vision = write_gguf(bundle, cache_folder() / "gguf")
    flags = f"--parallel {CLIENTS} --ctx-size 4096 --threads {usable_cores()} --cache-ram 0"
    flags += " --host 127.0.0.1 --offline --chat-template smolvlm --no-jinja"
    with load.server(
        program, "-m", str(language), "--mmproj", str(vision), *flags.split()
    ) as running:
        marker = httpx.get(f"{running.url}/props", trust_env=False).json()["media_marker"]
        text = f"<|im_start|>User:{marker}{bundle.manifest.prompt}<end_of_utterance>\nAssistant: A"

        def ask(client: httpx.Client, file: bytes) -> str:
            prompt = {"prompt_string": text, "multimodal_data": [base64.b64encode(file).decode()]}
            body = {"prompt": prompt, "n_predict": _MOST_TOKENS, "temperature": 0, "stop": ["."]}
            answer = client.post("/completion", json=body | {"cache_prompt": False}).json()
            assert answer["tokens_evaluated"] < 2 * bundle.manifest.cells, "it took several tiles"
            return f"A{answer['content']}"

        yield served(running, ask)


def report_flood(running: load.Running, seconds: float) -> None:
    """Ten requests a second for en-detailed, and one client of the default model beside them."""
    files = load.photos(16)

    async def both() -> tuple[list[load.Answer], list[load.Answer]]:
        return await asyncio.gather(
            load.open_loop(running.port, files, 10, seconds, f"/caption?model={MODEL}"),
            load.closed_loop(running.port, files, 1, seconds),
        )

    with running.awake():
        alone = uvloop.run(load.closed_loop(running.port, files, 1, 5))
        flood, beside = uvloop.run(both())
    before, during = load.milliseconds(alone, 50), load.milliseconds(beside, 50)
    print(f"\nen takes {before:.0f} ms alone, and {during / before:.2f} times that beside a flood")
    print(f"  at p99 {load.milliseconds(beside, 99):.0f} ms: {Counter(e.status for e in beside)}")
    for status, count in sorted(Counter(each.status for each in flood).items()):
        own = [each for each in flood if each.status == status]
        print(f"  the flood got {count} of {status}, at p99 in {load.milliseconds(own, 99):.0f} ms")


def compare(trials: dict[str, Trial], seconds: float) -> None:
    """In rounds taken in turn. A way that needs over a minute for one round is run only once."""
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in trials}
    for _, (name, trial) in itertools.product(range(ROUNDS), trials.items()):
        if not results[name] or CLIENTS / results[name][0][0] < 60:
            results[name].append(trial(seconds))
    rows = []
    for name, own in results.items():
        rate, words = map(statistics.median, zip(*own, strict=True))
        ratios = [
            ours[0] / theirs[0] for ours, theirs in zip(results["swincap"], own, strict=False)
        ]
        spread = median_and_range(ratios)
        rows.append([name, f"{rate:.2f}", f"{words:.1f}", spread])
    print_table([f"{CLIENTS} clients", "Photos a second", "Words", "swincap's ratio"], rows)


def main(seconds: float = 20, llama_server: str = "llama-server", others: bool = True) -> None:
    """llama.cpp is left out where its server is not found. --no-others measures swincap alone."""
    bundle = read_vlm_bundle(find_model(MODEL))
    with contextlib.ExitStack() as stack:
        service = stack.enter_context(load.service("--device", "cpu"))
        while (
            uvloop.run(load.send(service.port, load.photos(1)[0], f"/caption?model={MODEL}")).status
            == 503
        ):
            pass  # it waits some seconds for the model each time
        trials = {"swincap": served(service, ask_swincap)}
        if others:
            trials["transformers"] = in_transformers(bundle, load.photos(64))
            if program := shutil.which(llama_server):
                trials["llama.cpp"] = stack.enter_context(in_llama_cpp(bundle, program))
        compare(trials, seconds)
        with service.awake(), httpx.Client(base_url=service.url, trust_env=False) as client:
            rate, _ = closed_loop(
                lambda one: [ask_swincap(client, one[0])], load.photos(4), 1, 1, 6
            )
        print(f"\nOne photo alone takes {1 / rate:.1f} s")
        report_flood(service, seconds)
        print(f"The service's peak, with en loaded too: {max(service.resident):.0f} MB")


if __name__ == "__main__":
    typer.run(main)
