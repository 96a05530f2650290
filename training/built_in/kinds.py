"""Fit the classifier of kinds for an encoder.

`python -m training.built_in.kinds DATA` fits it anew for the built-in models, scores it, and
rewrites it in their bundles. A banner, a poster or a meme counts as a drawing.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import typer
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from swincap.analysis.kinds import KINDS, Kind, KindClassifier
from swincap.bundles import manifest
from swincap.bundles.reading import read_bundle, read_summary
from swincap.bundles.store import BUILT_IN
from swincap.bundles.vlm import read_vlm_bundle
from swincap.bundles.writing import in_half_precision
from swincap.encoders.factory import open_encoder
from swincap.encoders.weights import sha256_of
from swincap.features import pool
from swincap.images import read_photo
from swincap.models.vlm.model import mean_patches
from swincap.specs import EncoderSpec
from swincap.system.hardware import cache_folder, usable_cores
from swincap.system.threads import map_chunks, share_cores
from training.built_in import photos
from training.built_in.shipping import rewrite_manifest
from training.features.cache import FeatureCache

Pooled = Callable[[Sequence[Path]], Tensor]  # (pictures, C) or (pictures, 1, C)


class Source(NamedTuple):
    """`commercial` is false where the terms forbid that use, or where none are stated."""

    credit: str
    terms: str
    commercial: bool


_GENERATED = Source("generated pictures", "", True)
_DEBIAN = Source(
    "pictures from Debian's packages (Open Clip Art, the Papirus icons, and the manuals of "
    "Debian, GIMP, Git and Python)",
    "Debian's packages have their own free licences",
    True,
)
# By the name of a folder of DATA/kinds/train/KIND, or of DATA/uncaptioned.
SOURCES = {
    "ssa": Source("photos of SSA", "SSA is CC BY 2.0", True),
    "snacks": Source("photos of snacks, from Open Images", "the snacks are CC BY 2.0", True),
    "flowers": Source("photos of flowers", "the flowers are CC BY 2.0", True),
    "osie": Source("photos of OSIE", "OSIE is MIT", True),
    "duts": Source(
        "photos of DUTS, from ImageNet", "ImageNet is for non-commercial research", False
    ),
    "unsplash": Source("photos from Unsplash", "the set from Unsplash states none", False),
    "houses": Source("photos of houses", "the houses ask to be cited", False),
    "pacs": Source("paintings and cartoons of PACS", "PACS states none", False),
    "banners": Source("web banners of ICDAR 2013", "the banners' repository is GPL-3", True),
    "memes": Source(
        "memes of deep5050/programming-memes, with model-labelled kinds",
        "the memes' repository is MIT",
        True,
    ),
    "appimage": Source("screenshots of AppImageHub", "AppImageHub is MIT", True),
    "sroie": Source("scanned receipts of SROIE", "the receipts' repository is MIT", True),
    "brands": Source("logos of gilbarbara/logos", "gilbarbara/logos is CC0", True),
    "cars": Source("logos of car makers", "the car logos' repository is MIT", True),
    **dict.fromkeys(("openclipart", "papirus", "web", "gimp", "pages", "photographed"), _DEBIAN),
    **dict.fromkeys(("generated", "terminal", "receipts", "forms", "matplotlib"), _GENERATED),
}
_PHOTOS = {
    "ssa": 150,
    "osie": 200,
    "snacks": 60,
    "flowers": 20,
    "duts": 150,
    "unsplash": 80,
    "houses": 30,
}
# These two were chosen by cross-validation on the training pictures.
_PHOTO_ODDS = 0.75  # added to the logit: most pictures are photos, and a template says little
_INVERSE_PENALTY = 0.02
_VLM, _MOST_FOR_THE_VLM = "en-detailed", 700  # it learns from commercially usable pictures alone
_SHARED = {"en": ("en", "en-fast", "vi", "de", "es"), "en-large": ("en-large",), _VLM: (_VLM,)}


def training_pictures(
    data: Path, *, commercial: bool = False, most: int | None = None
) -> dict[tuple[Kind, str], list[Path]]:
    """By kind and source. To keep to `most`, each source gives the same share of its pictures."""
    usable = {name for name, source in SOURCES.items() if source.commercial or not commercial}
    found: dict[tuple[Kind, str], list[Path]] = {
        ("photo", name): photos.uncaptioned(data, {name: (count, count)})
        for name, count in _PHOTOS.items()
        if name in usable
    }
    for kind in KINDS[1:]:
        for folder in sorted((data / "kinds/train" / kind).iterdir()):
            if folder.name in usable:
                found[kind, folder.name] = photos.pictures_in(folder)
    share = 1 if most is None else most / sum(map(len, found.values()))
    return {key: paths[: int(share * len(paths))] for key, paths in found.items()}


def fit_kinds(
    data: Path,
    features: Pooled,
    photographs: Sequence[Path] = (),
    *,
    commercial: bool = False,
    most: int | None = None,
) -> KindClassifier:
    """`photographs` are more photos to learn from, whose features are at hand anyway."""
    pictures = training_pictures(data, commercial=commercial, most=most)
    # Caltech-101 has many drawings among its photos.
    pictures["photo", "given"] = [path for path in photographs if "caltech" not in path.parts]
    inputs = features([path for paths in pictures.values() for path in paths]).flatten(1).float()
    labels = [KINDS.index(kind) for (kind, _), paths in pictures.items() for _ in paths]
    if missing := [kind for index, kind in enumerate(KINDS) if index not in labels]:
        raise ValueError(f"No picture of the kind {missing[0]} is left to learn from in {data}.")
    mean, deviation = inputs.mean(0), (inputs - inputs.mean(0)).std()
    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    model.fit(((inputs - mean) / deviation).numpy(), labels)
    weight = (torch.from_numpy(model.coef_).float() / deviation).half().float()
    bias = torch.from_numpy(model.intercept_).float() - weight @ mean
    bias[0] += _PHOTO_ODDS
    return KindClassifier(weight, bias)


def card_row(data: Path, *, commercial: bool = False, most: int | None = None) -> str:
    """The row of a card's table of sources, for a fit with the same options."""
    counts = Counter[Source]()
    for (_, name), paths in training_pictures(data, commercial=commercial, most=most).items():
        counts[SOURCES[name]] += len(paths)
    credit = "; ".join(f"{count} {source.credit}" for source, count in counts.items())
    terms = "; ".join(source.terms for source in counts if source.terms)
    caution = "A repository's licence may not cover its pictures, and logos are trade marks"
    return f"| For kinds: {counts.total():,} pictures | {credit} | {terms}. {caution} |"


def report(data: Path, features: Pooled, classifier: KindClassifier) -> Iterator[str]:
    """A line for each set of pictures that no fit sees: the share right, and the mistakes."""
    folders = [*sorted(data.glob("kinds/test/*/*")), *sorted(data.glob("kinds/held-out/*/*"))]
    sets = {"/".join(each.parts[-3:]): photos.pictures_in(each) for each in folders}
    sets["test/photo/coco"] = photos.pictures_in(data / "coco-originals/images")[:150]
    sets["test/photo/subjects"] = [each.path for each in photos.subjects(data, "test")]
    for name, paths in sets.items():
        said = Counter(classifier(row[None])[0] for row in features(paths).flatten(1))
        right = sum(count for kind, count in said.items() if kind == name.split("/")[1])
        yield f"{name}: {right / len(paths):.1%} of {len(paths)}, {dict(said.most_common())}"


def rewrite_kinds(folder: Path, classifier: KindClassifier, row: str) -> None:
    """Change a bundle's classifier, its version, and what its card says of those two.

    A bundle that takes the file from another must come after that one.
    """
    old, file = read_summary(folder).head, folder / manifest.KINDS
    if old.files_from and manifest.KINDS in old.files and not file.exists():
        file = folder.with_name(old.files_from) / manifest.KINDS
    else:
        file.write_bytes(in_half_precision(vars(classifier)))
    if (files := old.files | {manifest.KINDS: sha256_of(file)}) == old.files:
        return
    version = str(int(old.version) + 1)
    rewrite_manifest(folder, files=files, version=version)
    card = (folder / manifest.CARD).read_text("utf-8")
    card = re.sub(r"(?m)^\| For kinds: .*", lambda _: row, card)
    card = re.sub(r"(?m)^\| Version \| .*", f"| Version | {version} |", card)
    (folder / manifest.CARD).write_text(card, "utf-8")


def pooled_by(spec: EncoderSpec) -> Pooled:
    """On the CPU, as the service encodes, and through the feature cache."""
    folder = cache_folder(None)
    encoder = open_encoder(spec, torch.device("cpu"), folder)
    cache = FeatureCache(encoder, spec.preprocessing.size, folder)
    return lambda paths: torch.cat([pool(cache.read([path])).clone() for path in paths])


def pooled_by_vlm(spec: EncoderSpec) -> Pooled:
    """Its features are too large for the cache."""
    encoder = open_encoder(spec, torch.device("cpu"), cache_folder(None))

    def work(paths: list[Path]) -> Tensor:
        pixels = [read_photo(path, spec.preprocessing.size).pixels for path in paths]
        return pool(mean_patches(encoder(pixels)))

    return lambda paths: torch.stack([*map_chunks(work, paths, 1, usable_cores())])


def main(data: Path, model: list[str] | None = None, write: bool = True) -> None:
    """DATA/kinds comes from training.built_in.pictures. --no-write only prints the scores."""
    share_cores(among="photos")
    for name in model or _SHARED:
        commercial, most = (True, _MOST_FOR_THE_VLM) if name == _VLM else (False, None)
        if name == _VLM:
            features = pooled_by_vlm(read_vlm_bundle(BUILT_IN / name).encoder)
        else:
            features = pooled_by(read_bundle(BUILT_IN / name).encoder)
        classifier = fit_kinds(data, features, commercial=commercial, most=most)
        for user in _SHARED[name] if write else ():
            row = card_row(data, commercial=commercial, most=most)
            rewrite_kinds(BUILT_IN / user, classifier, row)
        print(name, *report(data, features, classifier), sep="\n  ", flush=True)


if __name__ == "__main__":
    typer.run(main)
