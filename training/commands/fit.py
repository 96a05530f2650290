"""`swincap-train fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from swincap.bundles.writing import check_target
from swincap.system.commands import with_flags
from training.commands.options import (
    CACHE_LIMIT,
    CacheDir,
    CacheLimit,
    Config,
    Device,
    Images,
    Init,
    Overwrite,
    RecipeName,
    Sources,
)
from training.commands.setup import read_corpus, run_context
from training.recipe import Recipe, build_recipe
from training.runs.train import train


@with_flags(Recipe)
def fit(
    captions: Sources,
    out: Annotated[Path, Option(help="The bundle to write. Its report goes in OUT.run.")],
    images: Images = None,
    recipe: RecipeName = None,
    config: Config = None,
    init: Init = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    cache_dir: CacheDir = None,
    cache_limit: CacheLimit = CACHE_LIMIT,
    **flags: Any,
) -> None:
    """Train a model. After a kill, the same command resumes."""
    check_target(out, overwrite=overwrite)
    with run_context(init, device, cache_dir, cache_limit, overwrite) as context:
        settings = build_recipe(recipe, config, flags, context.base)
        train(read_corpus(captions, images, settings, context), settings, out, context)
