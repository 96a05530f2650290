"""Files from Hugging Face: an encoder's weights, or a whole bundle."""

import contextlib
import re
from pathlib import Path

from swincap.errors import ModelError
from swincap.manifest import BUNDLE_FILES, CARD, MANIFEST

REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?", re.ASCII)


def download_encoder(repository: str, revision: str | None, *, offline: bool = False) -> Path:
    from huggingface_hub import hf_hub_download  # a warm start needs no hub

    try:
        return Path(
            hf_hub_download(
                repository, "model.safetensors", revision=revision, local_files_only=offline
            )
        )
    except Exception as error:  # the hub's client passes on its transport's errors too
        raise ModelError(
            f"Cannot download the encoder {repository} (model.safetensors at "
            f"{revision or 'main'}) from Hugging Face: {type(error).__name__}. To supply a local "
            "copy, run `swincap pull NAME --to DIR` on a machine with a network, copy DIR here, "
            "and pass `--store DIR`."
        ) from error


def download_bundle(repository: str, revision: str | None, cache: Path) -> Path:
    """Only the files that a bundle can have. With no network, the copy from last time."""
    from huggingface_hub import errors, hf_hub_download

    owner, name = repository.split("/")
    folder = cache / "bundles" / owner / (revision or "main").replace("/", "--") / name
    try:
        manifest = hf_hub_download(repository, MANIFEST, revision=revision, local_dir=folder)
        listed = Path(manifest).read_text(encoding="utf-8")
        for file in (each for each in BUNDLE_FILES if f'"{each}"' in listed):
            hf_hub_download(repository, file, revision=revision, local_dir=folder)
        with contextlib.suppress(errors.EntryNotFoundError):
            hf_hub_download(repository, CARD, revision=revision, local_dir=folder)
    except Exception as error:
        raise ModelError(
            f"{repository} is not a folder here, and no bundle of that name came from Hugging "
            f"Face ({type(error).__name__})."
        ) from error
    return folder
