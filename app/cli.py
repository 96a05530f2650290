"""The `swincap` command."""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from app.folders.captioning import caption_files
from app.folders.listing import Listing, listed_in
from app.folders.outputs.factory import FormatName, open_output
from app.folders.run_options import RunOptions
from app.settings import Settings
from swincap.bundles.reading import read_bundle
from swincap.bundles.store import DEFAULT_MODEL, bundles_in, find_model, is_bundle, list_models
from swincap.bundles.writing import write_bundle
from swincap.captioner import load_pipeline
from swincap.captions.options import parse_options
from swincap.captions.tagging import KEYWORDS
from swincap.encoders.weights import locate
from swincap.errors import InvalidOptionError, ModelError
from swincap.system.commands import new_program, note, run, with_flags
from swincap.system.hardware import DeviceName
from swincap.system.threads import share_cores

program = new_program("Caption photos, and show where the model looked.")

Store = Annotated[Path | None, Option(envvar="SWINCAP_STORE", help="A folder of more bundles.")]
Device = Annotated[DeviceName, Option(envvar="SWINCAP_DEVICE", help="Where to compute.")]
CacheDir = Annotated[Path | None, Option(help="Where encoder exports are kept.")]


@program.command()
@with_flags(Settings)
def serve(**flags: Any) -> None:
    """Run the service. Each flag is also a variable, such as SWINCAP_API_KEY."""
    from app import server  # the other commands need not wait for FastAPI

    server.serve(Settings(**flags))


@program.command()
def caption(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Photos, or folders of them.")
    ] = None,
    files_from: Annotated[
        Path | None, Option(metavar="FILE", help="More paths, one a line. - is standard input.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .jsonl, .csv or .json file. Resumes."),
    ] = None,
    form: Annotated[
        FormatName | None,
        Option("--format", help="txt and xmp go beside each photo. review is a sheet to correct."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace captions already written.")
    ] = False,
    sync: Annotated[
        bool, Option("--sync", help="Also redo changed photos, and drop the rows of deleted ones.")
    ] = False,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="A name or path to pass over. May repeat.")
    ] = None,
    withhold_low_confidence: Annotated[
        bool, Option("--withhold-low-confidence", help="In XMP, leave out a doubtful caption.")
    ] = False,
    overlay: Annotated[
        Path | None, Option(metavar="DIR", help="Also draw where the model looked, as PNG files.")
    ] = None,
    model: Annotated[
        str, Option(envvar="SWINCAP_MODEL", help="A name, a bundle's folder or a hub repository.")
    ] = DEFAULT_MODEL,
    beam_size: Annotated[int | None, Option(help="From 1 to 10. Else the model's own.")] = None,
    num_captions: Annotated[int, Option(help="The caption and its alternatives, in JSON.")] = 1,
    attention: Annotated[bool, Option(help="Each word's map and box, in JSON.")] = True,
    tags: Annotated[
        int | None,
        Option(help="Up to this many tags, at most 50. Else 10 in XMP, and 0 elsewhere."),
    ] = None,
    banned_words: Annotated[
        str, Option(envvar="SWINCAP_BANNED_WORDS", help="Words or phrases, with commas.")
    ] = "",
    store: Store = None,
    device: Device = "auto",
    cache_dir: CacheDir = None,
) -> None:
    """Caption photos. One that cannot be read is reported, and the rest go on."""
    if not paths and not files_from:
        raise InvalidOptionError("Give a photo, a folder or --files-from.")
    options = parse_options(
        beam_size=beam_size,
        num_captions=num_captions,
        attention=(attention and form not in ("txt", "xmp", "review")) or bool(overlay),
        tags=KEYWORDS * (form == "xmp") if tags is None else tags,
    )
    share_cores(among="photos")
    target = open_output(
        output,
        form or ("jsonl" if as_json else None),
        overwrite=overwrite,
        sync=sync,
        options=RunOptions(
            beam_size=beam_size,
            num_captions=num_captions,
            attention=options.attention,
            tags=options.tags,
            banned_words=banned_words,
            withhold=withhold_low_confidence,
        ),
    )
    sources = chain(paths or [], listed_in(files_from) if files_from else [])
    failures = caption_files(
        Listing(sources, [*filter(None, (overlay, output))], exclude or []),
        partial(
            load_pipeline,
            model,
            store=store,
            device=device,
            cache_dir=cache_dir,
            banned_words=banned_words,
        ),
        options,
        target,
        overlay,
    )
    raise Exit(failures > 0)


@program.command()
def models(
    check: Annotated[
        Path | None, Option(metavar="DIR", help="Vet a bundle, or a folder of them, by loading it.")
    ] = None,
    store: Store = None,
    device: Device = "auto",
    cache_dir: CacheDir = None,
) -> None:
    """List the models, or vet a bundle before it goes into a store."""
    folders = list_models(store)
    if check:
        folders = {} if is_bundle(check) else bundles_in(check)
        folders = folders or {check.resolve().name: check}
    failed = False
    for name, folder in folders.items():
        try:
            bundle = read_bundle(folder)
            if check:
                load_pipeline(folder, device=device, cache_dir=cache_dir).warm_up()
        except ModelError as error:
            note(f"swincap: {error}")
            failed = True
            continue
        manifest = bundle.manifest
        facts = [name, f"version {manifest.version}", bundle.digest, manifest.language]
        print("\t".join([*facts, "ok" if check else manifest.licence]))
    raise Exit(failed)


@program.command()
def pull(
    name: Annotated[str, Argument(help="A model's name, or a bundle's folder.")],
    to: Annotated[Path, Option(metavar="DIR", help="A store. The bundle becomes DIR/NAME.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a bundle there.")] = False,
    store: Store = None,
) -> None:
    """Write a bundle with its encoder inside, for a machine with no network."""
    bundle = read_bundle(find_model(name, store))
    target = to if to.name == bundle.folder.name else to / bundle.folder.name
    encoder = bundle.encoder.model_copy(update={"file": str(locate(bundle.encoder).absolute())})
    write_bundle(target, bundle.with_manifest(encoder=encoder), overwrite=overwrite)
    print(target)


def main() -> None:
    run(program, "swincap")
