"""`swincap-train sweep`."""

import json
from typing import Annotated

from typer import Option

from swincap.specs import MAX_BEAM_SIZE
from training.commands.evaluate import score_widths
from training.commands.options import (
    CACHE_LIMIT,
    CacheDir,
    CacheLimit,
    CaptionColumn,
    Device,
    ImageColumn,
    Images,
    Json,
    ModelName,
    Source,
)
from training.commands.setup import run_context
from training.data.readers.rows import ColumnNames
from training.evaluation.scoring import summary


def sweep(
    bundle: ModelName,
    captions: Source,
    images: Images = None,
    split: Annotated[str, Option(help="Choose on dev, and keep test for the report.")] = "dev",
    widest: Annotated[
        int, Option(min=1, max=MAX_BEAM_SIZE, help="From 1 to this.")
    ] = MAX_BEAM_SIZE,
    as_json: Json = False,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    device: Device = "auto",
    cache_dir: CacheDir = None,
    cache_limit: CacheLimit = CACHE_LIMIT,
) -> None:
    """Score a model at each beam width."""
    names = ColumnNames(image_column, caption_column)
    with run_context(None, device, cache_dir, cache_limit) as context:
        results = score_widths(
            bundle, captions, images, names, split, range(1, widest + 1), context
        )
    lines = (f"width {result['beam_size']:2}  {summary(result)}" for result in results)
    print(json.dumps(results) if as_json else "\n".join(lines))
