"""The options that change what is written for a photo."""

import dataclasses
import hashlib
from dataclasses import dataclass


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


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
