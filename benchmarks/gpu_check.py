"""Check a GPU's captions against the CPU's, and measure photos a second. Needs no network."""

import copy
import sys
import time
from collections.abc import Sequence

import torch
import typer

from benchmarks import load
from swincap.bundles.reading import read_bundle
from swincap.bundles.store import find_model
from swincap.captions.options import Options
from swincap.encoders.backbone import Backbone, load_backbone
from swincap.encoders.encoder import TorchEncoder
from swincap.encoders.weights import locate
from swincap.errors import ModelError
from swincap.images import Photo, read_photo
from swincap.model import Model, caption_batch
from swincap.models.attention.model import AttentionModel
from swincap.specs import EncoderSpec
from swincap.system.hardware import DeviceName, pick_device

LEAST_COSINE = 0.999
LEAST_WITH_CPU = 0.9  # half precision flips a near tie between words now and then
LEAST_WITH_ITSELF = 0.99


def backbone_for(spec: EncoderSpec) -> Backbone:
    try:
        file = locate(spec, offline=True)
    except ModelError:
        print("The pretrained encoder is not on this machine, so it has SEEDED RANDOM WEIGHTS.")
        torch.manual_seed(0)
        return Backbone(spec.architecture, spec.preprocessing, spec.family)
    print("The encoder has its pretrained weights.")
    return load_backbone(spec.model_copy(update={"file": str(file)}))


def captions(model: Model, photos: Sequence[Photo], batch: int) -> list[str]:
    batches = (photos[start : start + batch] for start in range(0, len(photos), batch))
    return [each.caption for some in batches for each in caption_batch(model, some, Options())]


def agreement(some: Sequence[str], others: Sequence[str]) -> float:
    return sum(one == other for one, other in zip(some, others, strict=True)) / len(some)


def main(
    model: str = "en", device: DeviceName = "cuda", count: int = 256, cuda_graphs: bool = False
) -> None:
    """Exits with 1 if a check fails. With no GPU, `--device cpu` tries the check itself."""
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device here.")
    bundle, target = read_bundle(find_model(model)), pick_device(device)
    backbone = backbone_for(bundle.encoder)
    reference, fast = (
        AttentionModel(
            bundle,
            TorchEncoder(copy.deepcopy(backbone), place, "check", cuda_graphs=cuda_graphs),
        )
        for place, cuda_graphs in ((torch.device("cpu"), False), (target, cuda_graphs))
    )
    photos = [read_photo(file, bundle.encoder.preprocessing.size) for file in load.photos(count)]
    grids = [m.encoder([p.pixels for p in photos[:8]]).float().cpu() for m in (reference, fast)]
    batched = captions(fast, photos, fast.batch_size)
    checks = {
        "cosine of features with the CPU's": (
            float(torch.cosine_similarity(grids[0], grids[1], -1).mean()),
            LEAST_COSINE,
        ),
        "captions equal to the CPU's in fp32": (
            agreement(batched, captions(reference, photos, 16)),
            LEAST_WITH_CPU,
        ),
        "captions equal alone and in a batch": (
            agreement(batched, captions(fast, photos, 1)),
            LEAST_WITH_ITSELF,
        ),
    }
    print(torch.cuda.get_device_name(target) if target.type == "cuda" else "CPU, not a GPU")
    for name, (value, least) in checks.items():
        print(f"{name}: {value:.4f}, needs {least}: {'ok' if value >= least else 'FAILED'}")
    for batch in (1, fast.batch_size):
        start = time.monotonic()
        captions(fast, photos, batch)
        rate = count / (time.monotonic() - start)
        print(f"batch {batch}: {rate:.1f} photos a second, decoding of files apart")
    sys.exit(not all(value >= least for value, least in checks.values()))


if __name__ == "__main__":
    typer.run(main)
