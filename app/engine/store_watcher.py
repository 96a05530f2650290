"""Which bundles the store holds, once they have stopped changing."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from swincap.bundles import store


class Stamp(NamedTuple):
    folder: Path
    files: frozenset[tuple[str, int, int, int, int]]  # on Windows, a write moves only the last

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == store.BUILT_IN


class StoreWatcher:
    """Reports what two looks in a row agree on, so a copy in progress is not an error."""

    def __init__(self, folder: Path | None, default: str, cache: Path) -> None:
        place = Path(os.path.abspath(store.find_model(default, folder, cache)))
        self.default = place.name
        self._folder = folder
        self._outside = {} if default in store.list_models(folder) else {self.default: place}
        self.latest: dict[str, Stamp] = {}

    def look(self, loaded: Mapping[str, Stamp]) -> tuple[dict[str, Stamp], set[str]]:
        """The bundles that have settled, and the names among `loaded` that are gone."""
        folders = store.list_models(self._folder) | self._outside
        for name, stamp in loaded.items():
            # A folder in the store that has lost its manifest is corrupt, and not removed.
            if not stamp.is_built_in and stamp.folder.is_dir():
                folders[name] = stamp.folder
        before, self.latest = self.latest, {name: _stamp(f) for name, f in folders.items()}
        settled = {name: stamp for name, stamp in self.latest.items() if stamp == before.get(name)}
        return settled, loaded.keys() - before.keys() - self.latest.keys()


def _stamp(folder: Path) -> Stamp:
    try:
        files = {
            path.name: path.stat() for path in folder.iterdir() if not path.name.startswith(".")
        }
    except OSError:  # it is being replaced, or cannot be read; loading it will say which
        files = {}
    return Stamp(
        folder,
        frozenset((n, s.st_ino, s.st_size, s.st_ctime_ns, s.st_mtime_ns) for n, s in files.items()),
    )
