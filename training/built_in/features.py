"""One pretrained encoder's features of the training photos, through the feature cache."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from swincap.encoders.weights import locate
from swincap.features import pool
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from training.built_in.stages import key_of, stage
from training.features.augmentation import View
from training.features.cache import FeatureCache, read_features
from training.features.encoder_choice import choose_encoder
from training.recipe import Recipe
from training.runs.context import RunContext

SWIN, SIGLIP = "swin-t", "siglip"
DEGRADED = View(degrade=True)  # as every training photo is seen
_CHUNK = 16


class Features:
    def __init__(self, name: str, context: RunContext, runs: Path) -> None:
        spec = choose_encoder(Recipe(encoder=name))
        as_served = {"download_bytes": locate(spec).stat().st_size, "tanh_gelu": name == SWIN}
        self.spec = spec.model_copy(update=as_served)
        self._encoder, self._runs = context.open_encoder(self.spec), runs
        self._cache = FeatureCache(self._encoder, spec.preprocessing.size, context.cache)
        self._files: dict[tuple[Path, View], Path] = {}

    def files(self, paths: Sequence[Path], view: View = DEGRADED) -> list[Path]:
        """Each is named by the pixels that were encoded."""
        new = [path for path in paths if (path, view) not in self._files]
        added = map_chunks(lambda some: self._cache.add(some, view), new, _CHUNK, usable_cores())
        self._files |= {(path, view): file for path, file in zip(new, added, strict=True)}
        return [self._files[path, view] for path in paths]

    def key(self, paths: Sequence[Path], view: View = DEGRADED) -> str:
        return key_of(self._encoder.identity, [file.stem for file in self.files(paths, view)])

    def grids(self, paths: Sequence[Path], view: View = DEGRADED) -> Tensor:
        return read_features(self.files(paths, view))

    def pooled(self, paths: Sequence[Path], view: View = DEGRADED) -> Tensor:
        """(photos, 1, C), which stands for their features wherever the cells do not matter."""

        def work() -> dict[str, Tensor]:
            files = self.files(paths, view)
            # Filled in place: small tensors that outlive large ones would fragment the heap.
            pooled = torch.empty(len(files), read_features(files[:1]).shape[-1], dtype=torch.half)
            for row, file in zip(pooled, files, strict=True):
                row.copy_(pool(read_features([file]))[0])
            return {"pooled": pooled}

        return stage(self._runs, "pooled", self.key(paths, view), work)["pooled"][:, None].float()
