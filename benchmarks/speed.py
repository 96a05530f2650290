"""The service under closed-loop load, beside the usual way of serving the same model."""

import contextlib
import itertools
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import httpx
import torch
import typer
import uvloop
from matplotlib.figure import Figure
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import limits, load, operators
from benchmarks.intervals import print_table
from swincap.system.hardware import usable_cores

CLIENTS = (1, 4, 16, 64)
SMALL, LARGE = "640×480", "12 MP"
HEADLINE = SMALL, 16
MODELS = ("en", "en-fast", "en-large")
ROUNDS = 3
STAGES = ("upload", "decode", "encode", "search")


class Row(NamedTuple):
    rate: float  # photos a second
    p50: float  # ms
    p99: float
    peak: float  # MB


Table = dict[tuple[str, int], Row]  # by kind of photo, and clients
Settings = tuple[Sequence[int], Sequence[int]]


def measure(running: load.Running, files: Sequence[bytes], clients: int, seconds: float) -> Row:
    mark = len(running.resident)
    answers = uvloop.run(load.closed_loop(running.port, files, clients, seconds))
    if failed := [each.status for each in answers if each.status != 200]:
        sys.exit(f"{len(failed)} requests failed at {clients} clients, with status {failed[0]}.")
    p50, p99 = (load.milliseconds(answers, percentile) for percentile in (50, 99))
    return Row(load.goodput(answers), p50, p99, max(running.resident[mark:]))


def baseline(
    setting: Sequence[int], model: str = "en"
) -> contextlib.AbstractContextManager[load.Running]:
    flags = map("--{}={}".format, ("workers", "threads", "batch"), setting)
    return load.server(sys.executable, "-m", "benchmarks.baseline", f"--model={model}", *flags)


def best_settings(files: Sequence[bytes], seconds: float) -> Settings:
    """The baseline's for one client, and for sixteen."""
    cores, trials = usable_cores(), {}
    for setting in ((*split, b) for split in {(1, cores), (cores, 1)} for b in (1, 4, 8)):
        with baseline(setting) as running:
            trials[setting] = [measure(running, files, n, seconds) for n in (1, 16)]
    alone = min(trials, key=lambda setting: trials[setting][0].p50)
    busy = max(trials, key=lambda setting: trials[setting][1].rate)
    print(f"Baseline's workers, threads and batch: {alone} for one client, {busy} for more")
    return alone, busy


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


def measure_in_turn(
    photos: dict[str, list[bytes]], settings: Settings, seconds: float
) -> tuple[Table, Table, float]:
    """The service's rows, the baseline's, and the eager encoder's rate.

    Each ratio's two sides run back to back, since a shared machine's speed drifts.
    """
    ours, theirs, stages, servers = {}, {}, [], []
    baselines = map(baseline, settings)
    with contextlib.ExitStack() as stack:
        for server in (load.service("--device", "cpu"), *baselines):
            servers.append(stack.enter_context(server))
            servers[-1].pause()
        service, alone, busy = servers
        print(f"Baseline's start: {busy.start_seconds:.1f} s")
        for kind, clients in itertools.product(photos, CLIENTS):
            with (other := alone if clients == 1 else busy).awake():
                theirs[kind, clients] = measure(other, photos[kind], clients, seconds)
            with service.awake():
                before = stage_seconds(service)
                ours[kind, clients] = measure(service, photos[kind], clients, seconds)
                spent = {k: v - before.get(k, 0) for k, v in stage_seconds(service).items()}
            each = [f"{1000 * spent[name] / spent['photos']:.1f}" for name in STAGES]
            stages.append([kind, str(clients), *each])
            if (kind, clients) == HEADLINE:
                eager = limits.eager_encoding_rate(seconds / 6)
    print_table(["Photo", "Clients", *(f"{name}, ms a photo" for name in STAGES)], stages)
    return ours, theirs, eager


def compare_models(files: Sequence[bytes], settings: Settings, seconds: float) -> None:
    """Each against its own baseline, and against that of `en`: medians of rounds taken in turn."""
    rows: defaultdict[tuple[str, bool, int], list[Row]] = defaultdict(list)
    for clients, setting in zip((1, HEADLINE[1]), settings, strict=True):
        with contextlib.ExitStack() as stack:
            servers = {}
            for model, ours in itertools.product(MODELS, (True, False)):
                server = (
                    load.service("--device", "cpu", "--model", model)
                    if ours
                    else baseline(setting, model)
                )
                servers[model, ours] = stack.enter_context(server)
                servers[model, ours].pause()
            for _, (key, running) in itertools.product(range(ROUNDS), servers.items()):
                with running.awake():
                    rows[(*key, clients)].append(measure(running, files, clients, seconds / 3))
    rate, p50 = (
        {
            key[:2]: statistics.median(getattr(r, field) for r in each)
            for key, each in rows.items()
            if key[2] == n
        }
        for field, n in (("rate", HEADLINE[1]), ("p50", 1))
    )
    print_table(
        [
            "Model",
            "Photos/s",
            "Its baseline",
            "Ratio",
            "To en's baseline",
            "p50 alone",
            "Its baseline",
        ],
        [
            [model, *(f"{rate[model, ours]:.1f}" for ours in (True, False))]
            + [f"{rate[model, True] / rate[other, False]:.2f}" for other in (model, "en")]
            + [f"{p50[model, ours]:.0f}" for ours in (True, False)]
            for model in MODELS
        ],
    )


def draw(ours: Table, theirs: Table) -> Figure:
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), (SMALL, LARGE), strict=True):
        for name, table, shift in (("swincap", ours, -0.2), ("LitServe, eager fp32", theirs, 0.2)):
            places = [index + shift for index in range(len(CLIENTS))]
            bars = axes.bar(places, [table[kind, n].rate for n in CLIENTS], 0.4, label=name)
            axes.bar_label(bars, fmt="%.0f")
        axes.set_xticks(range(len(CLIENTS)), map(str, CLIENTS))
        axes.set(title=kind, xlabel="Clients", ymargin=0.1)
    figure.axes[0].set_ylabel("Photos a second")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def main(seconds: float = 12, chart: Path = Path("docs/speed.png")) -> None:
    found = torch.cpu.get_capabilities()
    vectors = [name for name in ("avx2", "avx512_f", "avx512_vnni", "neon") if found.get(name)]
    print(f"{usable_cores()} cores of {found.get('cpu_name')}, with {', '.join(vectors)}")
    photos = {SMALL: load.photos(64), LARGE: load.photos(8, (4000, 3000), 92, 8)}
    print(f"A {LARGE} file has {statistics.fmean(map(len, photos[LARGE])) / 1e6:.1f} MB")
    report_start()
    settings = best_settings(photos[SMALL], seconds / 3)
    ours, theirs, eager = measure_in_turn(photos, settings, seconds)
    print_table(
        ["Photo", "Clients", *["Photos/s", "p50 ms", "p99 ms", "Peak MB"] * 2, "Ratio"],
        [
            [key[0], str(key[1])]
            + [
                cell
                for r in (row, theirs[key])
                for cell in (f"{r.rate:.1f}", *map("{:.0f}".format, r[1:]))
            ]
            + [f"{row.rate / theirs[key].rate:.2f}"]
            for key, row in ours.items()
        ],
    )
    draw(ours, theirs).savefig(chart)
    rate = ours[HEADLINE].rate
    print(
        f"Eager Swin-T encodes {eager:.1f} a second. The service does {rate / eager:.2f} times that"
    )
    added, pillow = ours[LARGE, 1].p50 - ours[SMALL, 1].p50, limits.pillow_seconds(photos[LARGE])
    print(f"A {LARGE} photo adds {added:.0f} ms. Pillow takes {1000 * pillow:.0f} ms in full")
    peak, needed = limits.int8_operations_a_second(2), limits.operations_a_photo(photos[SMALL][0])
    print(f"int8 limit: {peak / 1e9:.0f} G operations a second, {needed / 1e9:.1f} G a photo")
    print(
        f"  so {peak / needed:.0f} photos a second, of which {rate * needed / peak:.0%} is reached"
    )
    compare_models(photos[SMALL], settings, seconds)
    operators.report(MODELS, photos[SMALL])


if __name__ == "__main__":
    typer.run(main)
