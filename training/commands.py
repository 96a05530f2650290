"""The subcommands of `swincap-train`."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
from typer import Argument, Option

from swincap.bundle import check_target, read_bundle, write_bundle
from swincap.captioner import load_model
from swincap.commands import new_program, note, with_flags
from swincap.hardware import DeviceName, cache_folder, pick_device, usable_cores
from swincap.manifest import MAX_BEAM_SIZE
from swincap.store import find_model
from training import cleaning, studies
from training.calibration import calibrate
from training.corpus import Corpus, SplitMethod, check_photos, gather
from training.ensemble import join
from training.evaluation import captions_by_width, held_out, score_examples, score_splits
from training.language import main_language
from training.notices import Notices
from training.processes import join_processes
from training.readers import ColumnNames, read_captions
from training.recipe import Recipe, build_recipe
from training.report import model_card
from training.run import Workplace, train
from training.scoring import summary

program = new_program("Train and score captioning models on your own photos.")

Sources = Annotated[
    list[Path],
    Argument(metavar="CAPTIONS...", help="Caption files, or folders with a .txt a photo."),
]
Source = Annotated[Path, Argument(metavar="CAPTIONS", help="A caption file, in any format.")]
ModelName = Annotated[str, Argument(metavar="BUNDLE", help="A bundle's folder, or a model's name.")]
Images = Annotated[
    list[Path] | None, Option(help="A folder of photos. May repeat. Else the caption file's.")
]
RecipeName = Annotated[
    str | None, Option(help="default, adapt, self-critical, swin-noise or soft-attention.")
]
Config = Annotated[Path | None, Option(help="A TOML file of settings. Flags win over it.")]
Init = Annotated[
    str | None, Option(help="A bundle or model name to adapt, growing its vocabulary.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a bundle, once training is done.")]
StudyFolder = Annotated[Path, Option(help="A folder for the runs and results.json.")]
Device = Annotated[DeviceName, Option(envvar="SWINCAP_DEVICE", help="Where to compute.")]
CacheDir = Annotated[Path | None, Option(help="For exports and features.")]
ImageColumn = Annotated[str | None, Option(help=Recipe.model_fields["image_column"].description)]
CaptionColumn = Annotated[
    str | None, Option(help=Recipe.model_fields["caption_column"].description)
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@contextlib.contextmanager
def _workplace(
    init: str | None, device: DeviceName, cache_dir: Path | None, overwrite: bool
) -> Iterator[Workplace]:
    base = read_bundle(find_model(init)) if init else None
    with join_processes(device) as processes:
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
        yield Workplace(processes, cache_folder(cache_dir), base, overwrite)


def _corpus(
    sources: Sequence[Path], images: list[Path] | None, recipe: Recipe, method: SplitMethod
) -> Corpus:
    return check_photos(gather(sources, images or [], recipe.columns, method, recipe.seed))


def _corpus_to_fold(sources: Sequence[Path], images: list[Path] | None, recipe: Recipe) -> Corpus:
    return _corpus(sources, images, recipe, "given-only" if recipe.splits == "given" else "none")


@program.command()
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
    **flags: Any,
) -> None:
    """Train a model. After a kill, the same command resumes."""
    check_target(out, overwrite=overwrite)
    with _workplace(init, device, cache_dir, overwrite) as workplace:
        settings = build_recipe(recipe, config, flags, workplace.base)
        train(_corpus(captions, images, settings, settings.splits), settings, out, workplace)


@program.command()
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
    **flags: Any,
) -> None:
    """Train once for each fold, and score each model on the fold that it did not see."""
    with _workplace(init, device, cache_dir, overwrite) as workplace:
        settings = build_recipe(recipe, config, flags, workplace.base)
        corpus = _corpus_to_fold(captions, images, settings)
        results = studies.cross_validate(corpus, settings, folds, out, workplace)
        if workplace.processes.leads:
            mean = studies.mean_of(results)
            (out / "results.json").write_text(
                json.dumps({"folds": results, "mean": mean}, indent=1)
            )
            for number, scores in enumerate(results, 1):
                print(f"fold {number}  {summary(scores)}")
            print(f"mean    {summary(mean)}")


@program.command()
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
    **flags: Any,
) -> None:
    """Train every combination of some settings, and rank them on the dev split."""
    with _workplace(init, device, cache_dir, overwrite) as workplace:
        points = studies.parse_grid(axes)
        trials = [(p, build_recipe(recipe, config, flags | p, workplace.base)) for p in points]
        first = trials[0][1]
        corpus = (
            _corpus_to_fold(captions, images, first)
            if folds
            else _corpus(captions, images, first, first.splits)
        )
        results = studies.search_grid(corpus, trials, folds, out, workplace)
        if workplace.processes.leads:
            (out / "results.json").write_text(json.dumps(results, indent=1))
            for result in results:
                point = " ".join(f"{key}={value}" for key, value in result["settings"].items())
                print(f"{result['run']}  {summary(result)}  {point}")


@program.command()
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
) -> None:
    """Join models into one, whose decoders write each caption together."""
    check_target(out, overwrite=overwrite)
    members, recipe = [read_bundle(find_model(b)) for b in bundles], build_recipe(None, config, {})
    bundle, corpus = replace(join(members), folder=out.resolve()), Corpus()
    bundle = bundle.with_manifest(encoder=members[0].encoder)
    if captions:
        corpus = _corpus(captions, images, recipe, recipe.splits)
        place, cache = pick_device(device), cache_folder(cache_dir)
        torch.set_num_threads(1)  # each core has a thread of its own
        bundle = calibrate(bundle, corpus, place, cache)
        bundle = bundle.with_manifest(scores=score_splits(bundle, corpus, place, cache))
    card = model_card(bundle, recipe.card, corpus, members)
    write_bundle(out, replace(bundle, card=card), overwrite=overwrite)
    note(f"Wrote {out}, with {len(bundle.decoders)} decoders.")


@program.command()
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
) -> None:
    """Score a model's captions against the file's."""
    names = ColumnNames(image_column, caption_column)
    (result,) = _score(
        bundle,
        captions,
        images,
        names,
        split,
        [beam_size],
        "cpu" if fp32 else device,
        cache_dir,
        fp32,
    )
    print(
        json.dumps(result)
        if as_json
        else f"{result['photos']} photos ({result['split']})  {summary(result)}"
    )


@program.command()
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
) -> None:
    """Score a model at each beam width."""
    names = ColumnNames(image_column, caption_column)
    results = _score(
        bundle, captions, images, names, split, range(1, widest + 1), device, cache_dir
    )
    lines = (f"width {result['beam_size']:2}  {summary(result)}" for result in results)
    print(json.dumps(results) if as_json else "\n".join(lines))


def _score(
    bundle: str,
    source: Path,
    images: list[Path] | None,
    names: ColumnNames,
    split: str | None,
    widths: Sequence[int | None],
    device: DeviceName,
    cache_dir: Path | None,
    reference: bool = False,
) -> list[dict[str, Any]]:
    manifest = read_bundle(find_model(bundle)).manifest
    split, examples = held_out(manifest, source, images or [], names, split)
    torch.set_num_threads(1)  # each core has a thread of its own
    model = load_model(bundle, device=device, cache_dir=cache_dir, reference=reference)
    written = captions_by_width(model, examples, widths, cache_folder(cache_dir))
    return [
        {"split": split, "photos": len(examples), "beam_size": width or manifest.search.beam_size}
        | score_examples(captions, examples, manifest.language)
        for width, captions in zip(widths, written, strict=True)
    ]


@program.command()
def clean(
    captions: Source,
    language: Annotated[
        str | None, Option(help=Recipe.model_fields["language"].description)
    ] = None,
    keep_numbers: Annotated[bool, Option("--keep-numbers", help="Keep numbers as words.")] = False,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
) -> None:
    """Print the captions as training sees them, a JSON object a line, and report each change."""
    language = Recipe(language=language).language
    notices = Notices()
    rows = notices.usable(read_captions(captions, ColumnNames(image_column, caption_column)))
    rules = language or main_language([row.caption for row in rows])
    cleaned = cleaning.clean(
        rows, rules, notices, keep_numbers=keep_numbers, drop_foreign=bool(language)
    )
    for row, words in zip(rows, cleaned, strict=True):
        if words:
            print(json.dumps({"image": row.image, "caption": " ".join(words)}, ensure_ascii=False))
    notices.log(limit=None)
    note(f"Kept {sum(map(bool, cleaned))} captions, by the rules of the language {rules}.")
