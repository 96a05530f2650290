"""The `swincap` command."""

from pathlib import Path
from typing import Annotated, Any

import torch
from typer import Argument, Exit, Option

from app.settings import Settings
from swincap.bundle import read_bundle, write_bundle
from swincap.captioner import load_model, parse_options
from swincap.commands import new_program, note, run, with_flags
from swincap.errors import ImageError, ModelError
from swincap.hardware import DeviceName
from swincap.store import DEFAULT_MODEL, bundles_in, find_model, is_bundle, list_models
from swincap.weights import locate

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
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Photos.")],
    model: Annotated[
        str, Option(envvar="SWINCAP_MODEL", help="A name, or a bundle's folder.")
    ] = DEFAULT_MODEL,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object a line.")] = False,
    beam_size: Annotated[int | None, Option(help="From 1 to 10. Else the model's own.")] = None,
    store: Store = None,
    device: Device = "auto",
    cache_dir: CacheDir = None,
) -> None:
    """Caption photos. One that cannot be read is reported, and the rest go on."""
    options = parse_options(beam_size=beam_size)
    torch.set_num_threads(1)  # each core has a thread of its own
    loaded = load_model(model, store=store, device=device, cache_dir=cache_dir)
    failed = False
    for path, result in zip(paths, loaded.stream(paths, options), strict=True):
        if isinstance(result, ImageError):
            note(f"{path}: {result}")
            failed = True
        else:
            print(result.model_dump_json() if as_json else f"{path}\t{result.caption}")
    raise Exit(failed)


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
                load_model(folder, device=device, cache_dir=cache_dir).warm_up()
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
    parts = bundle.manifest, bundle.vocabulary, bundle.decoder, bundle.card
    write_bundle(target, *parts, encoder_file=locate(bundle.encoder), overwrite=overwrite)
    print(target)


def main() -> None:
    run(program, "swincap")
