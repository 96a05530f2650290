"""What stays the same across the runs of one command."""

from dataclasses import dataclass, field
from pathlib import Path

from swincap.bundles.bundle import Bundle
from swincap.encoders.factory import open_encoder
from swincap.encoders.protocol import Encoder
from swincap.specs import EncoderSpec
from swincap.tags.kinds import KindClassifier
from swincap.tags.tagger import Tagger
from training.distributed import Processes


@dataclass(frozen=True)
class RunContext:
    processes: Processes
    cache: Path
    base: Bundle | None = None  # the model to adapt
    overwrite: bool = False
    frozen: Encoder | None = None  # an experiment's stand-in for the recipe's encoder
    # For the built-in models, whose tagger and kinds are made before their decoders.
    tagger: Tagger | None = None
    kinds: KindClassifier | None = None
    teacher: Bundle | None = None  # on another encoder: its words and decoder are the first weights
    _last_opened: dict[str, Encoder] = field(default_factory=dict)

    def open_encoder(self, spec: EncoderSpec) -> Encoder:
        if self.frozen:
            return self.frozen
        if (key := spec.fingerprint) not in self._last_opened:
            self._last_opened.clear()
            self._last_opened[key] = open_encoder(spec, self.processes.device, self.cache)
        return self._last_opened[key]
