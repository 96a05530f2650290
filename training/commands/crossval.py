"""`swincap-train crossval`."""

import json
from typing import Annotated, Any

from typer import Option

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
    StudyFolder,
)
from training.commands.setup import read_corpus, run_context
from training.evaluation.scoring import summary
from training.recipe import Recipe, build_recipe
from training.runs.studies import cross_validate, mean_of


@with_flags(Recipe)
def crossval(
    captions: Sources,
    out: StudyFolder,
    folds: Annotated[int, Option(min=2, help="Split by photo, or by --group-column.")] = 4,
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
    """Train once for each fold, and score each model on the fold that it did not see."""
    with run_context(init, device, cache_dir, cache_limit, overwrite) as context:
        settings = build_recipe(recipe, config, flags, context.base)
        corpus = read_corpus(captions, images, settings, context, to_fold=True)
        results = cross_validate(corpus, settings, folds, out, context)
        if context.processes.leads:
            mean = mean_of(results)
            (out / "results.json").write_text(
                json.dumps({"folds": results, "mean": mean}, indent=1)
            )
            for number, scores in enumerate(results, 1):
                print(f"fold {number}  {summary(scores)}")
            print(f"mean    {summary(mean)}")
