"""Pretrained weights: where they are, whether they are the right ones, and adapters for them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from swincap.errors import ModelError
from swincap.specs import EncoderSpec

UP, DOWN = ".up", ".down"  # end the names of an adapter's low-rank matrices
_WEIGHTS = "model.safetensors"


def download(
    repository: str, revision: str | None, name: str = _WEIGHTS, *, offline: bool = False
) -> Path:
    from huggingface_hub import hf_hub_download  # a warm start needs no hub

    try:
        return Path(hf_hub_download(repository, name, revision=revision, local_files_only=offline))
    except Exception as error:  # the hub's client passes on its transport's errors too
        raise ModelError(
            f"Cannot download {repository} ({name} at {revision or 'main'}) from Hugging Face: "
            f"{type(error).__name__}. To supply a local copy, run `swincap pull NAME --to DIR` on "
            "a machine with a network, copy DIR here, and pass `--store DIR`."
        ) from error


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def locate(spec: EncoderSpec, *, offline: bool = False) -> Path:
    """The weights file, checked to be the one that the decoder was trained on."""
    if spec.file:
        path = Path(spec.file)
    else:
        assert spec.repository
        path = download(spec.repository, spec.revision, offline=offline)
    return checked(path, spec.sha256)


def is_at_hand(spec: EncoderSpec) -> bool:
    """Whether the weights need no download. This asks no network."""
    from huggingface_hub import try_to_load_from_cache

    if spec.file or not spec.repository:
        return True
    return isinstance(
        try_to_load_from_cache(spec.repository, _WEIGHTS, revision=spec.revision), str
    )


def checked(path: Path, sha256: str) -> Path:
    if not path.is_file():
        raise ModelError(f"The encoder's weights are missing: there is no file {path}.")
    if sha256_of(path) != sha256:
        raise ModelError(f"{path} does not match the manifest's SHA-256. Copy or fetch it again.")
    return path


def load_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ModelError(f"{path} is not a safetensors file ({error}).") from error


def merged(
    weights: Mapping[str, torch.Tensor], adapter: Mapping[str, torch.Tensor]
) -> dict[str, torch.Tensor]:
    """The weights as an adapter changes them, in the manner of LoRA (Hu et al., 2021).

    A matrix `name` gains the product of `name.up` and `name.down`. Any other tensor of the adapter
    replaces the one of its name.
    """
    result = dict(weights)
    for key, tensor in adapter.items():
        if (name := key.removesuffix(UP)) != key:
            result[name] = weights[name] + tensor.float() @ adapter[name + DOWN].float()
        elif not key.endswith(DOWN):
            result[key] = tensor.float()
    return result
