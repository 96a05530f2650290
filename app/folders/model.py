"""What an output needs to know of the run's model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from swincap.captions.answer import Caption, ModelInfo


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    former_digest: str  # what releases up to b6ae1fb wrote for it
    # Its answer with no bans, its own beam and all the tags that it has. None for a bad photo.
    plain_caption: Callable[[Path], Caption | None]

    def wrote(self, digest: str) -> bool:
        return bool(digest) and digest in (self.info.digest, self.former_digest)
