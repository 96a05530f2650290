"""The inside of an attention model, from which its confidence and its domain are fitted."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from swincap.analysis.analyser import Analyser
from swincap.bundles.bundle import Bundle
from swincap.captions.options import Options
from swincap.encoders.encoder import Encoder
from swincap.features import pool
from swincap.models.attention.generator import Generator
from swincap.search.backtracking import Hypothesis
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from swincap.text.bans import Bans
from training.features.cache import FeatureCache

_PHOTOS_AT_A_TIME = 16


class Inspector:
    """What it writes is not for scoring, since it leaves out routing and template captions."""

    def __init__(self, bundle: Bundle, encoder: Encoder, cache: Path) -> None:
        self._cache = FeatureCache(encoder, bundle.manifest.encoder.preprocessing.size, cache)
        self.analyse = Analyser(encoder.device, bundle.tagger)
        bans = Bans((), bundle.manifest.language)
        self.generator = Generator(bundle, encoder, self.analyse.tagger, bans)
        self.device = encoder.device

    def features(self, photos: Sequence[Path | Image.Image]) -> Tensor:
        return self._cache.read(photos).to(self.device)

    def pooled(self, photos: Iterable[Path | Image.Image]) -> Tensor:
        """(photos, 1, C), which stands for their features wherever the cells do not matter."""

        def work(chunk: list[Path | Image.Image]) -> Tensor:
            return pool(self._cache.read(chunk)).clone()

        return torch.stack([*map_chunks(work, photos, _PHOTOS_AT_A_TIME, usable_cores())])[:, None]

    def search(self, photos: Sequence[Path]) -> list[Hypothesis]:
        """By the model's own decoders, and never its base's."""

        def work(chunk: list[Path]) -> list[Hypothesis]:
            analyses = [*map(self.analyse, self.features(chunk))]
            found = self.generator.search(analyses, Options(attention=False))
            return [each.hypotheses[0] for each in found]

        return list(map_chunks(work, photos, _PHOTOS_AT_A_TIME, usable_cores()))
