"""Find an encoder's pretrained weights, and give them timm's names."""

import hashlib
import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from swincap.errors import ModelError
from swincap.hub import download_encoder
from swincap.manifest import EncoderSpec

# From the names that `transformers` gives Swin and ViT, applied in order.
_RENAMES = [
    (r"^(swin|vit)\.(encoder\.)?", ""),
    (r"^layer\.", "blocks."),
    (r"^layernorm\.", "norm."),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.norm", "patch_embed.norm"),
    (r"^embeddings\.cls_token", "cls_token"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.(self|attention)", "attn"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"output\.dense", "mlp.fc2"),
]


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
    if not path.is_file():
        raise ModelError(f"The encoder's weights are missing: there is no file {path}.")
    if sha256_of(path) != spec.sha256:
        raise ModelError(f"{path} does not match the manifest's SHA-256. Copy or fetch it again.")
    return path


def load_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        weights = load_file(path)
    except SafetensorError as error:
        raise ModelError(f"{path} is not a safetensors file ({error}).") from error
    if any(name.startswith(("swin.", "vit.")) for name in weights):
        return _from_transformers(weights)
    return weights


def _from_transformers(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    renamed = {_timm_name(name): tensor for name, tensor in weights.items()}
    for query in [name for name in renamed if ".query." in name]:
        parts = [renamed.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        renamed[query.replace("query", "qkv")] = torch.cat(parts)
    return renamed


def _timm_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    # timm merges patches at the start of a stage, and `transformers` at the end of the one before.
    return re.sub(r"(\d)\.downsample", lambda stage: f"{int(stage[1]) + 1}.downsample", name)
