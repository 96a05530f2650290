"""`swincap-train evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from swincap.bundles.manifest import SMOLVLM
from swincap.bundles.reading import read_summary
from swincap.bundles.store import find_model
from swincap.encoders.encoder import Encoder
from swincap.models.factory import open_model
from swincap.models.host import Host
from swincap.specs import MAX_BEAM_SIZE, EncoderSpec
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
from training.features.cache import CachedEncoder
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
    cache = context.cache
    folder = find_model(model, cache=cache)
    head = read_summary(folder).head
    split, examples = held_out(head, source, images or [], names, split, cache)
    warn_if_alone(split, examples)
    share_cores(among="photos")
    host = _CachingHost(context.processes.device, cache, reference=fp32)
    evaluator = Evaluator(open_model(folder, host))
    return [
        {"split": split, "photos": len(examples), "beam_size": width or head.beam_size}
        | evaluator.score(examples, width)
        for width in widths
    ]


class _CachingHost(Host):
    def encoder(self, spec: EncoderSpec) -> Encoder:
        """With its features kept, but for a vision-language model's, which take 3 MB a photo."""
        encoder = super().encoder(spec)
        return encoder if spec.family == SMOLVLM else CachedEncoder(encoder, self.cache)
