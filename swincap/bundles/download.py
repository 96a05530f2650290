"""A whole bundle from Hugging Face."""

import contextlib
import json
import re
from pathlib import Path

from swincap.bundles.manifest import CARD, MANIFEST, is_bundle_file
from swincap.errors import ModelError

REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?", re.ASCII)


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
