"""The papers' comparisons, on Flickr8k's dev split, with the same optimiser steps in every row.

A finished row is kept, so the command resumes, and `--only` can share rows between processes.
"""

import json
import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider

from swincap.captioner import load_model
from swincap.hardware import cache_folder, pick_device
from training.corpus import Corpus, Example, check_photos, gather
from training.evaluation import captions_by_width, score_examples
from training.processes import Processes
from training.readers import ColumnNames
from training.recipe import build_recipe
from training.run import Workplace, train
from training.scoring import plain

RESAMPLES = 1000
WIDTH = 3

# Name: the title, and what differs from the default recipe.
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "base": ("Swin-T, the default recipe", {}),
    "vit": ("ViT-B/16", {"encoder": "vit-b"}),
    "resnet": ("ResNet-50", {"encoder": "resnet-50"}),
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


class Sample:
    """One row's captions, scored on the same resamples of the photos as every other row's."""

    def __init__(self, captions: Sequence[str], examples: Sequence[Example]) -> None:
        self.scores = score_examples(captions, examples, "en")
        truth = {i: [plain(text, "en") for text in e.references] for i, e in enumerate(examples)}
        written = {i: [plain(text, "en")] for i, text in enumerate(captions)}
        count = len(captions)
        weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        counts = np.array([self._ngram_counts(written[i][0], truth[i]) for i in range(count)])
        totals = weights @ counts
        precision = np.exp(np.log(totals[:, :4] / totals[:, 4:8]).mean(1))
        brevity = np.exp(np.minimum(0, 1 - totals[:, 8] / totals[:, 4]))
        cider = Cider().compute_score(truth, written)[1]
        self.resampled = {
            "bleu4": 100 * precision * brevity,
            "cider": 100 * weights @ cider / count,
        }

    @staticmethod
    def _ngram_counts(caption: str, references: list[str]) -> list[int]:
        (cooked,) = BleuScorer(caption, references).ctest
        closest = min(
            cooked["reflen"], key=lambda length: (abs(length - cooked["testlen"]), length)
        )
        return [*cooked["correct"], *cooked["guess"], closest]

    def cells(self, against: "Sample | None") -> list[str]:
        cells = [f"{self.scores[f'bleu{n}']:.1f}" for n in (1, 2, 3)]
        for name, values in self.resampled.items():
            low, high = np.percentile(values, [2.5, 97.5])
            cells.append(f"{self.scores[name]:.1f} ± {(high - low) / 2:.1f}")
            if against:
                low, high = np.percentile(values - against.resampled[name], [2.5, 97.5])
            cells.append(f"{low:+.1f} to {high:+.1f}" if against else "")
        return cells


def print_table(title: str, rows: Sequence[tuple[str, Sample, Sample | None]]) -> None:
    print(
        f"\n| {title} | BLEU-1 | BLEU-2 | BLEU-3 | BLEU-4 | Change | CIDEr | Change |\n|{' --- |' * 8}"
    )
    for name, sample, against in rows:
        print(f"| {' | '.join([name, *sample.cells(against)])} |")


def print_tables(out: Path, dev: Sequence[Example]) -> None:
    samples = {
        (name, int(width)): Sample(captions, dev)
        for name in ROWS
        for width, captions in json.loads((out / f"{name}.json").read_text()).items()
    }
    base = samples["base", WIDTH]
    against = {"base": None, "repaired": samples["corrupted", WIDTH]}
    print_table("Model", [(ROWS[n][0], samples[n, WIDTH], against.get(n, base)) for n in ROWS])
    print_table(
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
    print_table(
        "Beam width",
        [(str(w), samples["base", w], greedy if w > 1 else None) for w in range(1, 11)],
    )


def main(
    data: Path,
    out: Path = Path("runs/comparisons"),
    steps: int = 1500,
    only: list[str] | None = None,
) -> None:
    """DATA holds flickr8k/, glove/ and uit-viic/."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("training").setLevel(logging.INFO)
    folder, threads = data / "flickr8k", torch.get_num_threads()
    corpus = check_photos(
        gather([folder / "Flickr8k.token.txt"], [folder / "images"], ColumnNames())
    )
    corpus = replace(corpus, examples=corpus.part("train") + corpus.part("dev"))
    vietnamese = gather([data / "uit-viic/captions.json"], [], ColumnNames()).examples
    corrupted = corrupt(corpus, [text for each in vietnamese for text in each.references])
    workplace = Workplace(Processes(pick_device("auto")), cache_folder(), overwrite=True)
    for name in only or ROWS:
        flags = ROWS[name][1] | {"steps": steps, "score_every": steps, "language": "en"}
        if name == "glove":
            flags["word_vectors"] = next((data / "glove").glob("*.txt")).resolve()
        torch.set_num_threads(threads)
        source = corrupted if name in ("corrupted", "repaired") else corpus
        outcome = train(source, build_recipe(None, None, flags), out / name, workplace)
        file = out / f"{name}.json"
        if outcome.digest != _digest_behind(file):
            torch.set_num_threads(1)
            widths = {"base": list(range(1, 11)), "glove": [1, 3, 5]}.get(name, [WIDTH])
            written = captions_by_width(
                load_model(out / name), corpus.part("dev"), widths, workplace.cache
            )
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
