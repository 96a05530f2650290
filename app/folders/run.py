"""What an output knows of a run: its options and its model, which decide what is written."""

import dataclasses
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from swincap.captions.answer import Caption, ModelInfo


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """When one changes, rows and sidecars are written again.

    A new option needs a field here, whose default means what runs did before it existed.
    """

    beam_size: int | None = None
    num_captions: int = 1
    attention: bool = False
    tags: int = 0
    banned_words: str = ""
    withhold: bool = False
    text: bool = False
    prompt: str | None = None

    def key(self, digest: str) -> str:
        """Stands for these options with the model of that digest. Defaults are left out of it."""
        values = ((each, getattr(self, each.name)) for each in dataclasses.fields(self))
        chosen = sorted((each.name, value) for each, value in values if value != each.default)
        return _short(f"{digest} {chosen!a}")

    def former_key(self, digest: str) -> str:
        """What release b6ae1fb wrote in sidecars. Empty if that lacked one of these options."""
        known = ("beam_size", "tags", "banned_words", "withhold")
        values = {name: getattr(self, name) for name in known}
        if self != RunOptions(**values):
            return ""
        return _short(" ".join(map(str, [digest, *values.values()])))


@dataclass(frozen=True)
class RunModel:
    info: ModelInfo
    former_digest: str  # what releases up to b6ae1fb wrote for it
    # Its answer with no bans, its own beam and all the tags that it has. None for a bad photo.
    default_caption: Callable[[Path], Caption | None]

    def wrote(self, digest: str) -> bool:
        return bool(digest) and digest in (self.info.digest, self.former_digest)


def fingerprint(text: str) -> str:
    """To recognise a text again without keeping it."""
    return hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=5).hexdigest()


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
