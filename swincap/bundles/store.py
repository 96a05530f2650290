"""From a model's name to its folder, on this machine or from Hugging Face."""

import contextlib
import json
import os
import re
from pathlib import Path

from swincap.bundles.manifest import CARD, MANIFEST, is_bundle_file
from swincap.errors import ModelError, UnknownModelError
from swincap.system.hardware import cache_folder

DEFAULT_MODEL = "en"
BUILT_IN = Path(__file__).parents[2] / "model_store"
REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?", re.ASCII)


def list_models(store: Path | None = None) -> dict[str, Path]:
    """The built-in bundles, and those in `store`, which replace any of the same name."""
    return bundles_in(BUILT_IN) | (bundles_in(store) if store else {})


def bundles_in(store: Path) -> dict[str, Path]:
    try:
        folders = sorted(store.iterdir())
    except OSError as error:
        raise ModelError(f"Cannot read the store {store}: {error.strerror}.") from error
    return {f.name: f for f in folders if not f.name.startswith(".") and is_bundle(f)}


def is_bundle(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST)  # Path.is_file raises on lost+found


def find_model(
    model: str | os.PathLike[str], store: Path | None = None, cache: Path | None = None
) -> Path:
    """A name in the store, a bundle's folder, or a hub repository as `owner/name[@revision]`."""
    models = list_models(store)
    if isinstance(model, str) and model in models:
        return models[model]
    folder = Path(model)
    if is_bundle(folder):
        return folder
    inside = list(bundles_in(folder).values()) if os.path.isdir(folder) else []
    if len(inside) == 1:
        return inside[0]
    named = REPOSITORY.fullmatch(model) if isinstance(model, str) else None
    if named and not os.path.isdir(folder.parts[0]):  # a mistyped local path goes to no hub
        return download_bundle(named[1], named[2], cache_folder(cache))
    raise UnknownModelError(
        f"No model is named {os.fspath(model)!r}, and it is not a folder with a {MANIFEST}. "
        f"The models are: {', '.join([*models, *map(str, inside)])}."
    )


def download_bundle(repository: str, revision: str | None, cache: Path) -> Path:
    """Only the files that a bundle can have. With no network, the copy from last time."""
    from huggingface_hub import errors, hf_hub_download

    owner, name = repository.split("/")
    folder = cache / "bundles" / owner / (revision or "main").replace("/", "--") / name
    try:
        manifest = hf_hub_download(repository, MANIFEST, revision=revision, local_dir=folder)
        for file in filter(is_bundle_file, json.loads(Path(manifest).read_bytes())["files"]):
            hf_hub_download(repository, file, revision=revision, local_dir=folder)
        with contextlib.suppress(errors.EntryNotFoundError):
            hf_hub_download(repository, CARD, revision=revision, local_dir=folder)
    except Exception as error:
        raise ModelError(
            f"{repository} is not a folder here, and no bundle of that name came from Hugging "
            f"Face ({type(error).__name__})."
        ) from error
    return folder
