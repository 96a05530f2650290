"""SigLIP's text tower, which puts a phrase in the space of the image tower's pooled vectors."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer, SiglipTextModel

from swincap.encoders.families import PRETRAINED

_LENGTH = 64  # it was trained on phrases padded to this many tokens
_BATCH = 32
_SIGLIP = PRETRAINED["siglip"]


def embed_phrases(phrases: Sequence[str], cache: Path) -> Tensor:
    """Unit vectors. Each phrase is embedded once, and kept in `cache`."""
    (folder := cache / "phrases-fp32").mkdir(parents=True, exist_ok=True)
    files = {p: folder / f"{hashlib.sha256(p.encode()).hexdigest()[:32]}.npy" for p in phrases}
    missing = [phrase for phrase, file in files.items() if not file.exists()]
    for some in (missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)):
        for phrase, vector in zip(some, _embed(some), strict=True):
            np.save(files[phrase], vector.numpy())
    vectors = torch.from_numpy(np.stack([np.load(files[phrase]) for phrase in phrases]))
    return torch.nn.functional.normalize(vectors)


@torch.inference_mode()
def _embed(phrases: list[str]) -> Tensor:
    tokenizer, tower = _tower()
    tokens = tokenizer(phrases, padding="max_length", truncation=True, max_length=_LENGTH)
    vectors: Tensor = tower(torch.tensor(tokens["input_ids"])).pooler_output
    return vectors


@functools.cache
def _tower() -> tuple[Any, SiglipTextModel]:
    name, revision = _SIGLIP.repository, _SIGLIP.revision
    tower = SiglipTextModel.from_pretrained(name, revision=revision, use_safetensors=True)
    return AutoTokenizer.from_pretrained(name, revision=revision), tower
