"""What int8 changes: the fast path against eager fp32, on COCO's dev photos."""

from pathlib import Path

import typer

from benchmarks.intervals import print_table
from swincap import Captioner
from swincap.captioner import load_model
from swincap.system.threads import share_cores
from training.built_in.sets import coco_originals
from training.evaluation.captioning import score_examples


def main(data: Path, models: list[str], count: int = 300) -> None:
    """DATA holds coco-originals/."""
    share_cores(among="photos")
    photos, rows = coco_originals(data, "dev")[:count], []
    for model in models:
        sides = (Captioner(load_model(model, device="cpu", reference=r)) for r in (False, True))
        fast, exact = (
            [each.caption for each in side.caption_many([p.path for p in photos], attention=False)]
            for side in sides
        )
        scores = (score_examples(each, photos, "en")["cider"] for each in (fast, exact))
        same = sum(map(str.__eq__, fast, exact)) / len(photos)
        rows.append([model, *(f"{each:.1f}" for each in scores), f"{same:.0%}"])
    print_table(["Model", "CIDEr in int8", "In fp32", "Worded the same"], rows)


if __name__ == "__main__":
    typer.run(main)
