"""What a run skipped, dropped or repaired: counted by kind, and each with its file and line."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from training.data.readers.rows import Row

_SHOWN = 5  # of each kind on the terminal; the run's notices.txt has them all
_log = logging.getLogger(__name__)


class Notices:
    def __init__(self) -> None:
        self.by_kind: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, kind: str, where: object, detail: str) -> None:
        self.by_kind[kind].append(f"{where}: {detail}")

    def usable(self, rows: Iterable[Row]) -> list[Row]:
        """Those with both a photo's name and a caption. The others are noted."""
        kept = []
        for row in rows:
            if row.unreviewed:
                self.add(f"Skipped, {row.unreviewed}", row, row.image)
            elif row.image and row.caption:
                kept.append(row)
            elif row.image:
                self.add("Skipped, empty caption", row, row.image)
            else:
                self.add("Skipped, no photo named", row, row.caption or "no photo or caption")
        return kept

    def lines(self, limit: int | None = None) -> list[str]:
        lines = []
        for kind, entries in self.by_kind.items():
            lines += [f"{kind}: {len(entries)}", *(f"  {entry}" for entry in entries[:limit])]
            if limit is not None and len(entries) > limit:
                lines.append(f"  and {len(entries) - limit} more")
        return lines

    def log(self, limit: int | None = _SHOWN) -> None:
        for line in self.lines(limit):
            _log.warning("%s", line)
