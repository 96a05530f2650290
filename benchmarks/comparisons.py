"""The papers' comparisons, on Flickr8k's dev split, with the same optimiser steps in every row.

A finished row is kept, so the command resumes, and `--only` can share rows between processes.
"""

import json
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from benchmarks.intervals import ScoredCaptions, print_table
from benchmarks.trials import flickr8k, show_progress, trial_flags
from swincap.bundles.reading import read_bundle
from swincap.system.hardware import cache_folder, pick_device
from swincap.system.threads import share_cores
from training.data.corpus import Corpus, Example
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.distributed import Processes
from training.evaluation.captioning import Evaluator
from training.recipe import build_recipe
from training.runs.context import RunContext
from training.runs.train import train

WIDTH = 3

# Name: the title, and what differs from the first row.
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "base": ("Swin-T", {}),
    "vit": ("ViT-B/16", {"encoder": "vit-b"}),
    "resnet": ("ResNet-50", {"encoder": "resnet-50"}),
    "swin-160": ("Swin-T at 160 pixels", {"image_size": 160}),
    "noise": ("With noise injection", {"noise_weight": 0.1}),
    "augmented": ("With flip and crop", {"flip": True, "crop": True, "views": 2}),
    "glove": ("GloVe, 50 wide, frozen", {"freeze_embeddings": True, "tie_embeddings": False}),
    "corrupted": ("Captions corrupted on purpose, not cleaned", {"clean": False}),
    "repaired": ("Captions corrupted on purpose, then cleaned", {}),
}


def corrupt(corpus: Corpus, foreign: Sequence[str]) -> Corpus:
    """The first paper's three faults, in training captions alone.

    A tenth are replaced by Vietnamese ones. In the rest, 5% of words get a tripled letter, and
    5% stick to the next word.
    """
    dice = random.Random(0)

    def spoil(caption: str) -> str:
        if dice.random() < 0.1:
            return dice.choice(foreign)
        spoilt = ""
        for word in caption.split():
            place, roll = dice.randrange(len(word)), dice.random()
            spoilt += (
                word[:place] + word[place] * 2 * (roll < 0.05) + word[place:] + " " * (roll < 0.95)
            )
        return spoilt

    examples = [
        replace(each, rows=[replace(row, caption=spoil(row.caption)) for row in each.rows])
        if each.split == "train"
        else each
        for each in corpus.examples
    ]
    return replace(corpus, examples=examples)


def compare(title: str, rows: Sequence[tuple[str, ScoredCaptions, ScoredCaptions | None]]) -> None:
    print_table(
        [title, "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "Change", "CIDEr", "Change"],
        [
            [name, *(f"{sample.scores[f'bleu{n}']:.1f}" for n in (1, 2, 3))]
            + [cell for metric in ("bleu4", "cider") for cell in sample.cells(metric, against)]
            for name, sample, against in rows
        ],
    )


def print_tables(out: Path, dev: Sequence[Example]) -> None:
    samples = {
        (name, int(width)): ScoredCaptions(captions, dev)
        for name in ROWS
        for width, captions in json.loads((out / f"{name}.json").read_text()).items()
    }
    base = samples["base", WIDTH]
    against = {"base": None, "repaired": samples["corrupted", WIDTH]}
    compare("Model", [(ROWS[n][0], samples[n, WIDTH], against.get(n, base)) for n in ROWS])
    compare(
        "Embeddings",
        [
            (
                f"{title}, width {w}",
                samples[name, w],
                samples["base", w] if name == "glove" else None,
            )
            for w in (1, 3, 5)
            for name, title in (("base", "Scratch"), ("glove", "GloVe"))
        ],
    )
    greedy = samples["base", 1]
    compare(
        "Beam width",
        [(str(w), samples["base", w], greedy if w > 1 else None) for w in range(1, 11)],
    )


def main(
    data: Path,
    out: Path = Path("runs/comparisons"),
    steps: int = 1000,
    photos: int | None = None,
    only: list[str] | None = None,
) -> None:
    """DATA holds flickr8k/, glove/ and uit-viic/. --photos trains on a sample of that many."""
    show_progress()
    corpus = flickr8k(data, photos)
    vietnamese = gather([data / "uit-viic/captions.json"], [], ColumnNames()).examples
    corrupted = corrupt(corpus, [text for each in vietnamese for text in each.references])
    context = RunContext(Processes(pick_device("auto")), cache_folder(), overwrite=True)
    for name in only or ROWS:
        flags = trial_flags(name, steps, data) | ROWS[name][1]
        share_cores(among="operations")
        source = corrupted if name in ("corrupted", "repaired") else corpus
        outcome = train(source, build_recipe(None, None, flags), out / name, context)
        file = out / f"{name}.json"
        if outcome.digest != _digest_behind(file):
            share_cores(among="photos")
            widths = {"base": list(range(1, 11)), "glove": [1, 3, 5]}.get(name, [WIDTH])
            bundle = read_bundle(out / name)
            evaluator = Evaluator(context.model_of(bundle))
            written = [evaluator.captions(corpus.part("dev"), width) for width in widths]
            file.write_text(json.dumps(dict(zip(widths, written, strict=True))))
            file.with_suffix(".digest").write_text(outcome.digest)
    if not only:
        print_tables(out, corpus.part("dev"))


def _digest_behind(file: Path) -> str | None:
    """Of the bundle that wrote the captions in this file."""
    mark = file.with_suffix(".digest")
    return mark.read_text() if mark.exists() else None


if __name__ == "__main__":
    typer.run(main)
