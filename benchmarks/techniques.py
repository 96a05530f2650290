"""What each technique beyond the papers adds, on the dev splits of Flickr8k and the COCO slice.

A finished row is kept, so the command resumes, and `--only` can share rows between processes.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from benchmarks.intervals import ScoredCaptions, print_table
from benchmarks.trials import show_progress, trial_flags
from swincap.bundles.bundle import Bundle
from swincap.bundles.reading import read_bundle
from swincap.encoders.factory import open_encoder
from swincap.models.attention.model import AttentionModel
from swincap.system.hardware import cache_folder, pick_device
from swincap.system.threads import share_cores
from training.data.corpus import Example
from training.data.photo_check import check_photos
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.distributed import Processes
from training.evaluation.captioning import Evaluator
from training.features.cache import CachedEncoder
from training.recipe import build_recipe
from training.runs.context import RunContext
from training.runs.ensemble import join
from training.runs.train import train

FILES = ("flickr8k/Flickr8k.token.txt", "coco/captions_train.json", "coco/captions_dev.json")
WEIGHED = {"repeat": "captions_train.json=4"}

# Name: the title, and what differs from the first row.
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "base": ("None", {}),
    "pretrained": ("Swin-T pretrained on ImageNet-22k", {"encoder": "swin-t"}),
    "weighed": ("COCO counted 4 times", WEIGHED),
    "rare": ("Words seen twice, not 5 times", {"min_count": 2}),
    "hints": ("Class hints", {"class_hints": True}),
    "broad": ("Class hints, and COCO counted 4 times", {"class_hints": True} | WEIGHED),
    "glove": ("Outputs tied to GloVe, 50 wide", {}),
    "transformer": ("Transformer decoder, 2 layers", {"decoder": "transformer", "layers": 2}),
    "critic": ("Self-critical stage, a quarter as many steps again", {}),
}


def variants(out: Path) -> dict[str, Bundle]:
    """Each trained row, then what needs no training."""

    def searching(**changes: float) -> Bundle:
        base = read_bundle(out / "base")
        return base.with_manifest(search=base.manifest.search.model_copy(update=changes))

    return {title: read_bundle(out / name) for name, (title, _) in ROWS.items()} | {
        "Ensemble: the LSTM and the Transformer": join(
            [read_bundle(out / name) for name in ("base", "transformer")]
        ),
        "Length penalty 0.7": searching(length_penalty=0.7),
        "No repeated three words": searching(no_repeat=3),
        "Dangling ends allowed": searching().with_manifest(dangling_words=[]),
    }


def sample(bundle: Bundle, sets: list[list[Example]]) -> list[ScoredCaptions]:
    encoder = open_encoder(bundle.encoder, pick_device("auto"), cache_folder())
    evaluator = Evaluator(AttentionModel(bundle, CachedEncoder(encoder, cache_folder())))
    return [ScoredCaptions(evaluator.captions(s), s) for s in sets]


def main(
    data: Path, out: Path = Path("runs/techniques"), steps: int = 600, only: list[str] | None = None
) -> None:
    """DATA holds flickr8k/, coco/ and glove/."""
    show_progress()
    corpus = gather([data / file for file in FILES], [], ColumnNames())
    corpus = check_photos(replace(corpus, examples=corpus.part("train") + corpus.part("dev")))
    for name in only or ROWS:
        flags = trial_flags(name, steps, data) | ROWS[name][1]
        recipe, base = None, None
        if name == "critic":
            recipe, base, flags["steps"] = "self-critical", read_bundle(out / "base"), steps // 4
        context = RunContext(Processes(pick_device("auto")), cache_folder(), base, overwrite=True)
        train(corpus, build_recipe(recipe, None, flags, base), out / name, context)
    if only:
        return
    share_cores(among="photos")
    sets = [[e for e in corpus.part("dev") if e.rows[0].file == data / f] for f in FILES[::2]]
    samples = {title: sample(bundle, sets) for title, bundle in variants(out).items()}
    rows = []
    for title, (flickr, coco) in samples.items():
        against = samples["None"] if title != "None" else [None, None]
        cells = [*flickr.cells("cider", against[0]), *coco.cells("cider", against[1])]
        rows.append([title, f"{flickr.scores['bleu4']:.1f}", *cells])
    print_table(["Technique", "Flickr8k BLEU-4", "CIDEr", "Change", "COCO CIDEr", "Change"], rows)


if __name__ == "__main__":
    typer.run(main)
