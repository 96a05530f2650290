"""Photos with their captions, each of which knows its split."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from swincap.bundles.manifest import SeededSplit
from training.data.notices import Notices
from training.data.readers.rows import Row
from training.data.splits import seeded_splits


@dataclass(frozen=True)
class Example:
    """A photo with all of its captions, so that no split can part them."""

    path: Path
    rows: list[Row]
    split: str
    group: str
    identity: str = ""  # of the picture, whatever its name; set by `check_photos`

    @property
    def references(self) -> list[str]:
        """Empty for a photo that must not be held out."""
        return [row.caption for row in self.rows if not row.train_only]


@dataclass
class Corpus:
    examples: list[Example] = field(default_factory=list)
    seeded: dict[str, SeededSplit] = field(default_factory=dict)
    notices: Notices = field(default_factory=Notices)
    drawn_dev: SeededSplit | None = None

    def part(self, split: str) -> list[Example]:
        return [example for example in self.examples if example.split == split]


def with_dev(corpus: Corpus, draw: SeededSplit) -> Corpus:
    """Where there is no dev split, a tenth of the training photos become it."""
    if corpus.part("dev"):
        return corpus
    drawn = seeded_splits((e.group for e in corpus.part("train") if e.references), draw.seed)
    examples = [
        replace(each, split="dev")
        if each.split == "train" and each.references and drawn[each.group] == "dev"
        else each
        for each in corpus.examples
    ]
    return replace(corpus, examples=examples, drawn_dev=draw)
