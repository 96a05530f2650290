"""Score a bundle on captioned photos, by the road that the service takes."""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from swincap.bundle import Bundle
from swincap.commands import progress_bar
from swincap.encoders import open_encoder
from swincap.hardware import usable_cores
from swincap.images import Photo, read_photo
from swincap.manifest import Manifest
from swincap.model import Model
from swincap.parallel import map_chunks
from swincap.result import Options
from training import splits
from training.corpus import Corpus, Example, check_photos, contents_digest, gather
from training.errors import DataError
from training.feature_cache import FeatureCache, read_features
from training.readers import ColumnNames, read_captions
from training.scoring import Scores, score

_log = logging.getLogger(__name__)


def held_out(
    manifest: Manifest, source: Path, folders: Sequence[Path], names: ColumnNames, split: str | None
) -> tuple[str, list[Example]]:
    """A split's name and photos. With none asked for: the test split, or all of a file with none.

    A file that training split by seed is split the same way again.
    """
    rows = read_captions(source, names)
    seeded = manifest.seeded_splits.get(contents_digest(rows))
    given = set(splits.given_splits(source, rows).values())
    if seeded:
        grouped = replace(names, group=seeded.group_column)
        corpus = gather([source], folders, grouped, "random", seeded.seed)
    else:
        corpus = gather([source], folders, names, "given" if given else "none")
    if split is None:
        split = "test" if seeded else splits.most_held_out(given) if given else "all"
    elif split != "all":
        split = splits.split_named(split, "--split")
        if not seeded and not given:
            _log.warning("%s has no splits, so all of its photos are scored.", source)
            split = "all"
    if split != "all":
        corpus = replace(corpus, examples=corpus.part(split))
    if not corpus.examples:
        raise DataError(f"{source} has no photos in the {split} split. Try --split all.")
    corpus = check_photos(corpus)
    corpus.notices.log()
    return split, corpus.examples


def captions_by_width(
    model: Model, examples: Sequence[Example], widths: Sequence[int | None], cache: Path
) -> list[list[str]]:
    """For each beam width, each photo's caption. A photo is encoded once for them all."""
    features = FeatureCache(model.encoder, cache)

    def work(chunk: list[Example]) -> Iterator[tuple[str, ...]]:
        photos: list[Photo] = [read_photo(each.path, model.image_size) for each in chunk]
        grids = read_features(features.add([p.pixels for p in photos])).to(model.encoder.device)
        results = [
            [
                c.caption
                for c in model.describe(photos, grids, Options(beam_size=w, attention=False))
            ]
            for w in widths
        ]
        return zip(*results, strict=True)

    with progress_bar() as bar:
        rows = map_chunks(work, examples, model.batch_size, usable_cores())
        by_photo = list(bar.track(rows, len(examples), description="Captioning"))
    return [list(captions) for captions in zip(*by_photo, strict=True)]


def score_splits(
    bundle: Bundle, corpus: Corpus, device: torch.device, cache: Path
) -> dict[str, Scores]:
    model = Model(copy.deepcopy(bundle), open_encoder(bundle.encoder, device, cache))
    return {
        split: score_examples(
            captions_by_width(model, part, [None], cache)[0], part, bundle.manifest.language
        )
        for split in ("dev", "test")
        if (part := corpus.part(split))
    }


def score_examples(captions: Sequence[str], examples: Sequence[Example], language: str) -> Scores:
    return score(captions, [example.references for example in examples], language)
