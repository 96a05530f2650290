"""en-fast: all of `en` but its encoder, which is taught to do with half the pixels."""

import hashlib
import random
from pathlib import Path

import safetensors.torch

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import ADAPTER, MANIFEST, Manifest
from swincap.encoders.backbone import load_backbone
from swincap.encoders.weights import sha256_of
from swincap.specs import Adapter
from training.built_in import photos
from training.built_in.distillation import distil
from training.built_in.sets import Sets
from training.evaluation.inspection import Inspector

_SIZE = 160
_PHOTOS = {"described": 4000, "others": 2600, "not photos": 600}


def with_fast_encoder(teacher: Bundle, sets: Sets, inspector: Inspector, folder: Path) -> Bundle:
    """The adapter lies in `folder` until the bundle is written."""
    assert teacher.tagger
    pools = {
        "described": [each.path for each in sets.described],
        "others": sets.objects + sets.scenes + sets.unseen,
        "not photos": photos.pictures_in(sets.data / "kinds/train"),
    }
    chosen = [path for k, n in _PHOTOS.items() for path in photos.shuffled(pools[k])[:n]]
    random.Random(0).shuffle(chosen)
    smaller = teacher.encoder.preprocessing.model_copy(update={"size": _SIZE})
    spec = teacher.encoder.model_copy(update={"preprocessing": smaller})
    folder.mkdir(parents=True, exist_ok=True)
    names = [path.relative_to(sets.data).as_posix() for path in chosen]
    identity = hashlib.sha256(repr((teacher.digest, spec.fingerprint, names)).encode()).hexdigest()
    progress, file = folder / f"checkpoint-{identity[:16]}.safetensors", folder.resolve() / ADAPTER
    tensors = distil(
        load_backbone(spec), _SIZE, chosen, inspector.features, teacher.tagger, progress
    )
    safetensors.torch.save_file({name: each.half() for name, each in tensors.items()}, file)
    adapter = Adapter(file=str(file), sha256=sha256_of(file))
    return teacher.with_manifest(encoder=spec.model_copy(update={"adapter": adapter}))


def share_files(folder: Path, other: Bundle) -> None:
    """Delete those that are the same in the bundle beside it."""
    stored = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    manifest = stored.model_copy(update={"files_from": other.folder.name})
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for name, _ in manifest.files.items() & other.manifest.files.items():
        (folder / name).unlink()
