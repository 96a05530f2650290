"""From a command's flags to the context and the corpus of its runs."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from swincap.bundles.reading import read_bundle
from swincap.bundles.store import find_model
from swincap.system.hardware import DeviceName, cache_folder
from swincap.system.threads import share_cores
from training.data.corpus import Corpus
from training.data.photo_check import check_photos
from training.data.readers.rows import ColumnNames
from training.data.sources import SplitMethod, gather
from training.distributed import join_processes
from training.features.cache import trim_cache
from training.recipe import Recipe
from training.runs.context import RunContext


@contextlib.contextmanager
def run_context(
    init: str | None,
    device: DeviceName,
    cache_dir: Path | None,
    cache_limit: float,
    overwrite: bool = False,
) -> Iterator[RunContext]:
    base, cache = read_bundle(find_model(init)) if init else None, cache_folder(cache_dir)
    with join_processes(device) as processes:
        share_cores(among="operations")
        yield RunContext(processes, cache, base, overwrite)
    trim_cache(cache, cache_limit * 2**30)


def read_corpus(
    sources: Sequence[Path],
    images: list[Path] | None,
    recipe: Recipe,
    context: RunContext,
    *,
    to_fold: bool = False,
) -> Corpus:
    method: SplitMethod = recipe.splits
    if to_fold:
        method = "given-only" if method == "given" else "none"
    names = ColumnNames.of(recipe)
    corpus = gather(sources, images or [], names, method, recipe.seed, recipe.train_only)
    return check_photos(corpus, context.cache)
