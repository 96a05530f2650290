"""The photos of DATA, with what is known of each."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from training.built_in import photos
from training.built_in.labels import CAPTIONS, TEACHERS, read_labels
from training.built_in.settings import Declared, Source
from training.data.corpus import Example
from training.data.readers.rows import ColumnNames, Row
from training.data.sources import gather

MODEL_LABELLED = "model-labelled"  # the source of captions whose style the models write in
_ONE_DEV_PHOTO_IN = 35  # of the sets that people did not caption


@dataclass
class Photo:
    path: Path
    source: str
    place: int  # in its source's order
    split: str = "train"
    captions: dict[str, list[Row]] = field(default_factory=dict)  # by language
    keywords: list[str] = field(default_factory=list)
    has_boxes: bool = False

    @property
    def is_best_labelled(self) -> bool:
        """SigLIP, which is slow, encodes these alone."""
        return bool(self.keywords or self.has_boxes)

    def add(self, language: str, source: str, caption: str) -> None:
        """Each source of captions gets a style of its own."""
        row = Row(self.path.name, caption, Path(source), self.path.name)
        self.captions.setdefault(language, []).append(row)


def listed_photos(data: Path, declared: Declared) -> list[Photo]:
    found = {
        photo.path: photo
        for name, source in declared.sources().items()
        for photo in _photos_of(data, name, source)
    }
    for row in read_labels(declared.folder, CAPTIONS):
        if photo := found.get(data / row.pop("file")):
            photo.keywords = [word for word in row.pop("keywords").split(",") if word]
            for language in filter(row.get, row):
                photo.add(language, MODEL_LABELLED, row[language])
    for row in read_labels(declared.folder, TEACHERS):
        if (photo := found.get(data / row["file"])) and photo.split == "train":
            photo.add("en", TEACHERS, row["caption"])
    return [*found.values()]


def _photos_of(data: Path, name: str, source: Source) -> Iterator[Photo]:
    folder, captioned = data / source.folder, dict[Path, Example]()
    if source.captions:
        corpus = gather([folder / source.captions], [], ColumnNames(), "given-only")
        captioned = {each.path: each for each in corpus.part("train")}
    paths = photos.shuffled(captioned) or photos.pictures_in(folder)
    if not paths:
        raise FileNotFoundError(f"{folder} holds no photos. They are from {source.origin}.")
    paths = [path for path in paths if source.pattern.match(path.name)][: source.photos]
    for place, path in enumerate(paths):
        photo = Photo(path, name, place, keywords=source.keywords, has_boxes=source.has_boxes)
        for row in captioned[path].rows if captioned else ():
            photo.add("en", name, row.caption)
        is_drawn = zlib.crc32(path.relative_to(folder).as_posix().encode()) % _ONE_DEV_PHOTO_IN == 0
        if is_drawn and not (captioned or source.keywords):
            photo.split = "dev"
        yield photo


def coco(data: Path) -> list[Example]:
    """Rows name their split's file, so that `coco/` and `coco-more/` are scored as one."""
    return [
        Example(
            e.path, [Row(r.image, r.caption, Path("coco"), r.place) for r in e.rows], split, e.group
        )
        for split in ("train", "dev", "test")
        for file in (data / name / f"captions_{split}.json" for name in ("coco", "coco-more"))
        if file.exists()
        for e in gather([file], [], ColumnNames(), "none").examples
    ]


def coco_originals(data: Path, split: str) -> list[Example]:
    """COCO's photos as they were published. The other sets are small, lossy copies."""
    file = data / f"coco-originals/captions_{split}.json"
    found = gather([file], [], ColumnNames(), "none").examples
    return [Example(each.path, each.rows, split, each.group) for each in found]
