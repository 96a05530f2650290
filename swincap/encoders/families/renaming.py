"""From the names that `transformers` gives a model's weights to timm's."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

Renames = Sequence[tuple[str, str]]  # patterns and their replacements, applied in order

SWIN_AND_VIT: Renames = [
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


def renamed(weights: Mapping[str, Tensor], renames: Renames) -> dict[str, Tensor]:
    """Also joins each attention's `query`, `key` and `value` into timm's `qkv`."""
    result = {}
    for name, tensor in weights.items():
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        result[name] = tensor
    for query in [name for name in result if ".query." in name]:
        parts = [result.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        result[query.replace("query", "qkv")] = torch.cat(parts)
    return result
