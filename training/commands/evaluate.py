"""`swincap-train evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from swincap.bundles.reading import read_bundle
from swincap.bundles.store import find_model
from swincap.encoders.factory import open_encoder
from swincap.specs import MAX_BEAM_SIZE
from swincap.system.threads import share_cores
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
from training.evaluation.captioning import Evaluator, warn_if_alone
from training.evaluation.held_out import held_out
from training.evaluation.scoring import summary
from training.runs.context import RunContext


def evaluate(
    bundle: ModelName,
    captions: Source,
    images: Images = None,
    split: Annotated[
        str | None,
        Option(help="train, dev, test or all. Else test, or all of a file with no splits."),
    ] = None,
    beam_size: Annotated[
        int | None, Option(min=1, max=MAX_BEAM_SIZE, help="Else the model's own.")
    ] = None,
    fp32: Annotated[
        bool, Option("--fp32", help="Use eager fp32 on the CPU, not the fast path.")
    ] = False,
    as_json: Json = False,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    device: Device = "auto",
    cache_dir: CacheDir = None,
    cache_limit: CacheLimit = CACHE_LIMIT,
) -> None:
    """Score a model's captions against the file's."""
    names = ColumnNames(image_column, caption_column)
    with run_context(None, "cpu" if fp32 else device, cache_dir, cache_limit) as context:
        (result,) = score_widths(
            bundle, captions, images, names, split, [beam_size], context, fp32=fp32
        )
    print(
        json.dumps(result)
        if as_json
        else f"{result['photos']} photos ({result['split']})  {summary(result)}"
    )


def score_widths(
    model: str,
    source: Path,
    images: list[Path] | None,
    names: ColumnNames,
    split: str | None,
    widths: Sequence[int | None],
    context: RunContext,
    *,
    fp32: bool = False,
) -> list[dict[str, Any]]:
    bundle, cache = read_bundle(find_model(model, cache=context.cache)), context.cache
    split, examples = held_out(bundle.manifest, source, images or [], names, split, cache)
    warn_if_alone(split, examples)
    share_cores(among="photos")
    encoder = open_encoder(bundle.encoder, context.processes.device, cache, reference=fp32)
    evaluator, own_width = Evaluator(bundle, encoder, cache), bundle.manifest.search.beam_size
    return [
        {"split": split, "photos": len(examples), "beam_size": width or own_width}
        | evaluator.score(examples, width)
        for width in widths
    ]
