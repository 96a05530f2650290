"""SigLIP's text tower, which puts a phrase in the space of the image tower's pooled vectors."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import SiglipTextModel

from swincap.encoders.families import PRETRAINED
from swincap.encoders.weights import download
from swincap.system.hardware import cpu_training_precision

_LENGTH, _END = 64, 1  # it was trained on phrases padded to this length with the end token
_BATCH = 32
_SIGLIP = PRETRAINED["siglip"]


def embed_phrases(phrases: Sequence[str], cache: Path) -> Tensor:
    """Unit vectors. Each phrase is embedded once, and kept in `cache`."""
    (folder := cache / "phrases").mkdir(parents=True, exist_ok=True)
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
    tokens = [([*tokenizer.encode(each).ids] + [_END] * _LENGTH)[:_LENGTH] for each in phrases]
    vectors: Tensor = tower(torch.tensor(tokens)).pooler_output
    return vectors.float()


@functools.cache
def _tower() -> tuple[Tokenizer, SiglipTextModel]:
    name, revision = _SIGLIP.repository, _SIGLIP.revision
    tower = SiglipTextModel.from_pretrained(name, revision=revision, use_safetensors=True)
    tower.to(cpu_training_precision() or torch.float)
    return Tokenizer.from_file(str(download(name, revision, "tokenizer.json"))), tower
