"""Find an encoder's pretrained weights, and check them."""

import hashlib
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from swincap.encoders.hub import download_encoder
from swincap.errors import ModelError
from swincap.specs import EncoderSpec


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def locate(spec: EncoderSpec, *, offline: bool = False) -> Path:
    """The weights file, checked to be the one that the decoder was trained on."""
    if spec.file:
        path = Path(spec.file)
    else:
        assert spec.repository
        path = download_encoder(spec.repository, spec.revision, offline=offline)
    return checked(path, spec.sha256)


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
