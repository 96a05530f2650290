"""`de` on its test split: beside the best constant caption, and whether its nouns have capitals."""

from collections import defaultdict
from pathlib import Path

import typer

from benchmarks.intervals import ScoredCaptions, print_table
from swincap import Captioner
from swincap.system.threads import share_cores
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.data.words import cut
from training.evaluation.baselines import best_constant

_NEARLY = 0.8


def main(data: Path) -> None:
    """DATA holds flickr8k/."""
    share_cores(among="photos")
    photos = gather([data / "flickr8k/captions_de.csv"], [], ColumnNames()).part("test")
    written = [e.caption for e in Captioner.load("de").caption_many([p.path for p in photos])]
    sentence = best_constant(photos, "de")
    rows = {"`de`": written, f"Always: {sentence}": [sentence] * len(photos)}
    scored = {name: ScoredCaptions(captions, photos, "de") for name, captions in rows.items()}
    print_table(
        ["", "BLEU-4", "CIDEr"],
        [[k, *(v.cells(m, None)[0] for m in ("bleu4", "cider"))] for k, v in scored.items()],
    )
    capitals = defaultdict(list)
    for word in (w for each in photos for text in each.references for w in cut(text).words[1:]):
        capitals[word.lower()].append(word[0].isupper())
    words = [word for text in written for word in cut(text).words[1:] if word.lower() in capitals]
    for share in (1, _NEARLY):  # the references have slips, so few common nouns always have one
        nouns = [w for w in words if sum(seen := capitals[w.lower()]) >= share * len(seen)]
        right = sum(word[0].isupper() for word in nouns)
        print(
            f"Words with a capital in {share:.0%} of references: {right} of {len(nouns)} have one"
        )


if __name__ == "__main__":
    typer.run(main)
