"""`swincap-train ensemble`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swincap.bundles.reading import read_bundle
from swincap.bundles.store import find_model
from swincap.bundles.writing import check_target
from swincap.system.commands import note
from swincap.system.threads import share_cores
from training.commands.options import (
    CACHE_LIMIT,
    CacheDir,
    CacheLimit,
    Config,
    Device,
    Images,
    Overwrite,
)
from training.commands.setup import read_corpus, run_context
from training.data.corpus import Corpus
from training.recipe import build_recipe
from training.runs.ensemble import join
from training.runs.publishing import publish


def ensemble(
    bundles: Annotated[list[str], Argument(metavar="BUNDLE...", help="With one encoder.")],
    out: Annotated[Path, Option(help="The bundle to write.")],
    captions: Annotated[
        list[Path] | None,
        Option(help="The training data, to score on and fit the confidence. May repeat."),
    ] = None,
    images: Images = None,
    config: Config = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    cache_dir: CacheDir = None,
    cache_limit: CacheLimit = CACHE_LIMIT,
) -> None:
    """Join models into one, whose decoders write each caption together."""
    check_target(out, overwrite=overwrite)
    members, recipe = [read_bundle(find_model(b)) for b in bundles], build_recipe(None, config, {})
    bundle = replace(join(members), folder=out.resolve()).with_manifest(encoder=members[0].encoder)
    with run_context(None, device, cache_dir, cache_limit, overwrite) as context:
        share_cores(among="photos")
        corpus = read_corpus(captions, images, recipe, context) if captions else Corpus()
        publish(bundle, corpus, recipe, context, members)
    note(f"Wrote {out}, with {len(bundle.decoders)} decoders.")
