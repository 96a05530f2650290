"""`swincap-train grid`."""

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
from training.runs.studies import parse_grid, search_grid


@with_flags(Recipe)
def grid(
    captions: Sources,
    out: StudyFolder,
    axes: Annotated[
        list[str], Option("--try", help="Such as learning-rate=1e-3,2e-3. May repeat.")
    ],
    folds: Annotated[int | None, Option(min=2, help="Cross-validate each combination.")] = None,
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
    """Train every combination of some settings, and rank them on the dev split."""
    with run_context(init, device, cache_dir, cache_limit, overwrite) as context:
        points = parse_grid(axes)
        trials = [(p, build_recipe(recipe, config, flags | p, context.base)) for p in points]
        corpus = read_corpus(captions, images, trials[0][1], context, to_fold=bool(folds))
        results = search_grid(corpus, trials, folds, out, context)
        if context.processes.leads:
            (out / "results.json").write_text(json.dumps(results, indent=1))
            for result in results:
                point = " ".join(f"{key}={value}" for key, value in result["settings"].items())
                print(f"{result['run']}  {summary(result)}  {point}")
