"""The service under closed-loop load, beside the usual way of serving the same model.

A shared machine's speed drifts. So the two sides take turns, each round gives a ratio of its own,
and a row reports the median of those with their range.
"""

import contextlib
import itertools
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

import httpx
import torch
import typer
import uvloop
from matplotlib.figure import Figure
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import limits, load, operators
from benchmarks.intervals import median_and_range, print_table
from swincap.system.hardware import usable_cores

SMALL, LARGE, HEIC = "640×480", "12 MP", "12 MP HEIC"
BUSY = 16  # clients
STAGES = ("upload", "decode", "encode", "search")


class Case(NamedTuple):
    model: str
    photo: str
    clients: int


CASES = [
    *(Case("en", photo, clients) for photo in (SMALL, LARGE) for clients in (1, BUSY)),
    Case("en", HEIC, BUSY),
    *(Case(model, SMALL, clients) for model in ("en-fast", "en-large") for clients in (1, BUSY)),
]
HEADLINE = Case("en", SMALL, BUSY)


class Round(NamedTuple):
    rate: float  # photos a second
    p50: float  # ms
    p99: float
    peak: float  # MB


@dataclass
class Comparison:
    ours: list[Round] = field(default_factory=list)
    theirs: list[Round] = field(default_factory=list)
    spent: Counter[str] = field(default_factory=Counter)  # as `stage_seconds` gives

    def medians(self) -> tuple[Round, Round]:
        ours, theirs = (
            Round(*map(statistics.median, zip(*rounds, strict=True)))
            for rounds in (self.ours, self.theirs)
        )
        return ours, theirs

    def ratios(self, name: str) -> str:
        pairs = zip(self.ours, self.theirs, strict=True)
        return median_and_range([getattr(a, name) / getattr(b, name) for a, b in pairs])


Settings = dict[int, Sequence[int]]  # the baseline's workers, threads and batch, by clients


def measure(running: load.Running, files: Sequence[bytes], clients: int, seconds: float) -> Round:
    mark = len(running.resident)
    answers = uvloop.run(load.closed_loop(running.port, files, clients, seconds))
    if failed := [each.status for each in answers if each.status != 200]:
        sys.exit(f"{len(failed)} requests failed at {clients} clients, with status {failed[0]}.")
    p50, p99 = (load.milliseconds(answers, percentile) for percentile in (50, 99))
    return Round(load.goodput(answers), p50, p99, max(running.resident[mark:]))


def baseline(
    setting: Sequence[int], model: str = "en"
) -> contextlib.AbstractContextManager[load.Running]:
    flags = map("--{}={}".format, ("workers", "threads", "batch"), setting)
    return load.server(sys.executable, "-m", "benchmarks.baseline", f"--model={model}", *flags)


def best_settings(files: Sequence[bytes], seconds: float) -> Settings:
    cores, trials = usable_cores(), {}
    for setting in ((*split, b) for split in {(1, cores), (cores, 1)} for b in (1, 4, 8)):
        with baseline(setting) as running:
            trials[setting] = [measure(running, files, n, seconds) for n in (1, BUSY)]
    alone = min(trials, key=lambda setting: trials[setting][0].p50)
    busy = max(trials, key=lambda setting: trials[setting][1].rate)
    print(f"Baseline's workers, threads and batch: {alone} for one client, {busy} for more")
    return {1: alone, BUSY: busy}


def stage_seconds(running: load.Running) -> dict[str, float]:
    """Totals so far, with the number of photos under `photos`."""
    text = httpx.get(f"{running.url}/metrics", trust_env=False).text
    return {
        sample.labels.get("stage", "photos"): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name in ("swincap_stage_duration_seconds_sum", "swincap_batch_size_sum")
    }


def report_start() -> None:
    starts = []
    for _ in range(4):  # the first may have to export the encoder
        with load.service("--device", "cpu") as running:
            starts.append(running.start_seconds)
    start, bare = statistics.median(starts[1:]), limits.import_torch_seconds()
    print(f"Warm start: {start:.1f} s, where import torch takes {bare:.1f} s")


def compare(
    model: str, photos: dict[str, list[bytes]], settings: Settings, rounds: int, seconds: float
) -> dict[Case, Comparison]:
    found = defaultdict[Case, Comparison](Comparison)
    with contextlib.ExitStack() as stack:

        def start(server: contextlib.AbstractContextManager[load.Running]) -> load.Running:
            running = stack.enter_context(server)
            measure(running, photos[SMALL], 4, 0.5)  # so that every worker has run once
            running.pause()
            return running

        service = start(load.service("--device", "cpu", "--model", model))
        others = {clients: start(baseline(each, model)) for clients, each in settings.items()}
        for _, case in itertools.product(range(rounds), (e for e in CASES if e.model == model)):
            own, asked = found[case], (photos[case.photo], case.clients, seconds)
            with others[case.clients].awake():
                own.theirs.append(measure(others[case.clients], *asked))
            with service.awake():
                own.spent.subtract(stage_seconds(service))
                own.ours.append(measure(service, *asked))
                own.spent.update(stage_seconds(service))
    return found


def report(results: dict[Case, Comparison]) -> None:
    rows, stages = [], []
    for case, each in results.items():
        formats = "{:.1f} ({:.1f})", *["{:.0f} ({:.0f})"] * 3
        figures = map(str.format, formats, *each.medians())
        rows.append([*map(str, case), *figures, each.ratios("rate"), each.ratios("p50")])
        spent = (f"{1000 * each.spent[name] / each.spent['photos']:.1f}" for name in STAGES)
        stages.append([*map(str, case), *spent])
    head = "Model", "Photo", "Clients"
    columns = "Photos a second", "p50, ms", "p99, ms", "Peak MB", "Ratio of rates", "Ratio of p50"
    print_table([*head, *columns], rows)
    print_table([*head, *(f"{name}, ms a photo" for name in STAGES)], stages)


def report_limits(rate: float, photos: dict[str, list[bytes]]) -> None:
    eager = limits.eager_encoding_rate(1)
    print(f"\nEager Swin-T encodes {eager:.1f} a second, and the service does {rate:.1f}")
    peak, needed = limits.int8_operations_a_second(1), limits.operations_a_photo(photos[SMALL][0])
    print(f"int8 limit: {peak / 1e9:.0f} G operations a second, {needed / 1e9:.1f} G a photo")
    print(f"  so {peak / needed:.0f} a second, of which {rate * needed / peak:.0%} is reached")
    print(f"Pillow reads a {LARGE} photo in {1000 * limits.pillow_seconds(photos[LARGE]):.0f} ms")


def draw(results: dict[Case, Comparison]) -> Figure:
    busy = {case: each.medians() for case, each in results.items() if case.clients == BUSY}
    axes = (figure := Figure(figsize=(8, 3), layout="constrained")).subplots()
    for side, name in enumerate(("swincap", "LitServe, eager fp32")):
        places = [index + 0.4 * side - 0.2 for index in range(len(busy))]
        bars = axes.bar(places, [each[side].rate for each in busy.values()], 0.4, label=name)
        axes.bar_label(bars, fmt="%.1f")
    axes.set_xticks(range(len(busy)), [f"{case.model}\n{case.photo}" for case in busy])
    axes.set(ylabel=f"Photos a second, {BUSY} clients", ymargin=0.1)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def main(
    seconds: Annotated[float, typer.Option(help="For each side of a round.")] = 5,
    rounds: int = 5,
    chart: Path = Path("docs/speed.png"),
) -> None:
    found = torch.cpu.get_capabilities()
    vectors = [name for name in ("avx2", "avx512_f", "avx512_vnni", "neon") if found.get(name)]
    print(f"{usable_cores()} cores of {found.get('cpu_name')}, with {', '.join(vectors)}")
    photos = {SMALL: load.photos(64), LARGE: load.photos(8, (4000, 3000), 92, 8)}
    photos[HEIC] = [*map(load.as_heic, photos[LARGE][:2])]
    for kind in (LARGE, HEIC):
        print(f"A {kind} file has {statistics.fmean(map(len, photos[kind])) / 1e6:.1f} MB")
    report_start()
    settings, results = best_settings(photos[SMALL], seconds / 2), dict[Case, Comparison]()
    for model in (models := [*dict.fromkeys(case.model for case in CASES)]):
        results |= compare(model, photos, settings, rounds, seconds)
    report(results)
    draw(results).savefig(chart)
    report_limits(results[HEADLINE].medians()[0].rate, photos)
    operators.report(models, photos[SMALL])


if __name__ == "__main__":
    typer.run(main)
