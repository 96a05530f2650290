"""The `swincap` command."""

import os
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from app.folders.captioning import caption_files
from app.folders.listing import Listing, listed_in
from app.folders.outputs.factory import FormatName, open_output
from app.folders.run import RunOptions
from app.settings import Settings
from swincap.bundles.choice import choose_model, download_bytes
from swincap.bundles.manifest import SMOLVLM, Head
from swincap.bundles.reading import read_bundle, read_summary
from swincap.bundles.store import DEFAULT_MODEL, bundles_in, find_model, is_bundle, list_models
from swincap.bundles.vlm import pull_vlm_bundle, read_vlm_bundle
from swincap.bundles.writing import write_bundle
from swincap.captioner import load_model
from swincap.captions.options import parse_options
from swincap.captions.tags import KEYWORDS
from swincap.encoders.weights import locate
from swincap.errors import InvalidOptionError, ModelError
from swincap.model import checked
from swincap.system.commands import new_program, note, run, with_flags
from swincap.system.hardware import DeviceName, cache_folder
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
    context: Context,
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
    language: Annotated[
        str | None, Option(help="A code such as de, which picks a model that writes it.")
    ] = None,
    beam_size: Annotated[int | None, Option(help="From 1 to 10. Else the model's own.")] = None,
    num_captions: Annotated[int, Option(help="The caption and its alternatives, in JSON.")] = 1,
    attention: Annotated[bool, Option(help="Each word's map and box, in JSON.")] = True,
    tags: Annotated[
        int | None,
        Option(help="Up to this many tags, at most 50. Else 10 in XMP, and 0 elsewhere."),
    ] = None,
    text: Annotated[
        bool, Option("--text", help="Read the text in each picture, and quote it.")
    ] = False,
    prompt: Annotated[
        str | None, Option(help="A question or an instruction, for a model such as en-detailed.")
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
        text=text,
        prompt=prompt,
        attention=(attention and form not in ("txt", "xmp", "review")) or bool(overlay),
        tags=KEYWORDS if tags is None and form == "xmp" else tags or 0,
    )
    source = context.get_parameter_source("model")  # SWINCAP_MODEL names only the default
    named = model if source and source.name == "COMMANDLINE" else None
    chosen = choose_model(named, language, store, cache_folder(cache_dir), model)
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
            text=text,
            prompt=options.prompt,
        ),
    )
    sources = chain(paths or [], listed_in(files_from) if files_from else [])
    failures = caption_files(
        Listing(sources, [*filter(None, (overlay, output))], exclude or []),
        partial(
            load_model,
            chosen,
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
            if check:
                summary = checked(load_model(folder, device=device, cache_dir=cache_dir)).summary
            else:
                summary = (read_vlm_bundle if _is_vlm(folder) else read_bundle)(folder).summary
        except ModelError as error:
            note(f"swincap: {error}")
            failed = True
            continue
        head = summary.head
        facts = [name, f"version {head.version}", summary.digest, head.language]
        more = ["ok"] if check else [head.licence, _download_of(head), head.description]
        print("\t".join(facts + more).rstrip())
    raise Exit(failed)


@program.command()
def pull(
    name: Annotated[str, Argument(help="A model's name, or a bundle's folder.")],
    to: Annotated[Path, Option(metavar="DIR", help="A store. The bundle becomes DIR/NAME.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a bundle there.")] = False,
    store: Store = None,
) -> None:
    """Write a bundle with all of its weights inside, for a machine with no network."""
    folder = Path(os.path.abspath(find_model(name, store)))
    target = to if to.name == folder.name else to / folder.name
    if _is_vlm(folder):
        pull_vlm_bundle(folder, target, overwrite=overwrite)
    else:
        bundle = read_bundle(folder)
        encoder = bundle.encoder.model_copy(update={"file": str(locate(bundle.encoder).absolute())})
        write_bundle(target, bundle.with_manifest(encoder=encoder), overwrite=overwrite)
    print(target)


def _download_of(head: Head) -> str:
    if (size := download_bytes(head)) is None:
        return "downloads its encoder"
    return f"downloads {size / 1e6:.0f} MB" if size else "nothing to download"


def _is_vlm(folder: Path) -> bool:
    return read_summary(folder).head.architecture == SMOLVLM


def main() -> None:
    run(program, "swincap")
