"""The recipe of `vi`, in 4-fold cross-validation on UIT-ViIC, beside the best constant caption."""

import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import typer

from benchmarks.intervals import ScoredCaptions, print_table
from benchmarks.trials import show_progress
from swincap.bundles.reading import read_bundle
from swincap.system.hardware import cache_folder, pick_device
from training.data.photo_check import check_photos
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.distributed import Processes
from training.evaluation.baselines import best_constant
from training.recipe import build_recipe
from training.runs.context import RunContext
from training.runs.studies import folds_of
from training.runs.train import train

CONFIG = Path("training/built_in/vi.toml")
STAGES = {"adapt": {}, "self-critical": {"epochs": 10}}  # as in `make model-vi`


def main(data: Path, base: Path = Path("runs/vi-sport"), out: Path = Path("runs/vi-folds")) -> None:
    """DATA holds uit-viic/ and coco/. BASE is the first stage that `make model-vi` leaves."""
    show_progress()
    corpus, translated = (
        check_photos(gather([data / file], [], ColumnNames(), "none"))
        for file in ("uit-viic/captions.json", "coco/captions_vi.json")
    )
    names = {each.path.name for each in corpus.examples}
    others = [each for each in translated.examples if each.path.name not in names]
    written: defaultdict[str, dict[str, str]] = defaultdict(dict)
    dev: defaultdict[str, list[float]] = defaultdict(list)
    for number, fold in enumerate(folds_of(corpus, 4, seed=0), 1):
        fold, start = replace(fold, examples=fold.examples + others), read_bundle(base)
        for stage, flags in STAGES.items():
            place = RunContext(
                Processes(pick_device("auto")), cache_folder(), start, overwrite=True
            )
            bundle = out / f"{stage}-{number}"
            outcome = train(fold, build_recipe(stage, CONFIG, flags, start), bundle, place)
            written[stage] |= outcome.test_captions
            dev[stage].append(outcome.scores["dev"]["cider"])
            start = read_bundle(bundle)
    examples, sentence = corpus.examples, best_constant(corpus.examples, "vi")
    constant = ScoredCaptions([sentence] * len(examples), examples, "vi")
    rows = [[f"Always: {sentence}", "", *constant.cells("cider", None), ""]]
    for stage, captions in written.items():
        sample = ScoredCaptions([captions[str(each.path)] for each in examples], examples, "vi")
        ratio = sample.scores["cider"] / constant.scores["cider"]
        mean = statistics.fmean(dev[stage])
        rows.append([stage, f"{mean:.1f}", *sample.cells("cider", constant), f"{ratio:.2f}"])
    print_table(["After", "Dev CIDEr", "Held-out CIDEr", "Change", "Ratio"], rows)


if __name__ == "__main__":
    typer.run(main)
