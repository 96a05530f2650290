"""en-fast: all of `en` but its encoder, which is taught to do with half the pixels."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import ADAPTER
from swincap.bundles.writing import in_half_precision
from swincap.encoders.backbone import load_backbone
from swincap.encoders.weights import sha256_of
from swincap.specs import Adapter
from training.built_in.distillation import distil
from training.built_in.features import Features
from training.built_in.stages import key_of


def with_fast_encoder(
    teacher: Bundle, size: int, photos: Sequence[Path], features: Features, folder: Path
) -> Bundle:
    """The adapter lies in `folder` until the bundle is written. It owes nothing to the decoder."""
    assert teacher.tagger
    smaller = teacher.encoder.preprocessing.model_copy(update={"size": size})
    spec = teacher.encoder.model_copy(update={"preprocessing": smaller})
    folder.mkdir(parents=True, exist_ok=True)
    classifiers = in_half_precision({"weight": teacher.tagger.weight, "bias": teacher.tagger.bias})
    key = key_of(spec.fingerprint, features.key(photos), classifiers)
    progress, file = folder / f"checkpoint-{key}.safetensors", folder.resolve() / ADAPTER
    tensors = distil(load_backbone(spec), size, photos, features.grids, teacher.tagger, progress)
    safetensors.torch.save_file({name: each.half() for name, each in tensors.items()}, file)
    adapter = Adapter(file=str(file), sha256=sha256_of(file))
    return teacher.with_manifest(encoder=spec.model_copy(update={"adapter": adapter}))
