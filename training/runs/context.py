"""What stays the same across the runs of one command."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from swincap.analysis.kinds import KindClassifier
from swincap.analysis.tagger import Tagger
from swincap.bundles.bundle import Bundle
from swincap.encoders.encoder import Encoder
from swincap.encoders.factory import open_encoder
from swincap.model import Model
from swincap.models.attention.model import AttentionModel
from swincap.specs import EncoderSpec
from training.distributed import Processes
from training.evaluation.inspection import Inspector
from training.features.cache import CachedEncoder


@dataclass(frozen=True)
class RunContext:
    processes: Processes
    cache: Path
    base: Bundle | None = None  # the model to adapt
    overwrite: bool = False
    frozen: Encoder | None = None  # an experiment's stand-in for the recipe's encoder
    # For the built-in models, whose features, tagger and kinds are made before their decoders.
    encoder: EncoderSpec | None = None
    tagger: Tagger | None = None
    kinds: KindClassifier | None = None
    tags: Mapping[Path, Tensor] | None = None  # each photo's, by a tagger that never saw it
    teacher: Bundle | None = None  # on another encoder: its words and decoder are the first weights
    _last_opened: dict[str, Encoder] = field(default_factory=dict)

    def open_encoder(self, spec: EncoderSpec) -> Encoder:
        if self.frozen:
            return self.frozen
        if (key := spec.graph_name) not in self._last_opened:
            self._last_opened.clear()
            self._last_opened[key] = open_encoder(spec, self.processes.device, self.cache)
        return self._last_opened[key]

    def model_of(self, bundle: Bundle) -> Model:
        """As it would be served, with its features kept in the cache."""
        return AttentionModel(bundle, CachedEncoder(self.open_encoder(bundle.encoder), self.cache))

    def inspector_of(self, bundle: Bundle) -> Inspector:
        return Inspector(bundle, self.open_encoder(bundle.encoder), self.cache)
