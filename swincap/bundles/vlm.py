"""The bundle of a vision-language model. It is small, since its weights are on the hub."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from swincap.analysis.kinds import Kind, KindClassifier
from swincap.analysis.tagger import Tagger
from swincap.bundles.manifest import (
    CARD,
    ENCODER,
    MANIFEST,
    TAGGER_ENCODER,
    TOKENIZER,
    BundleName,
    Description,
    Summary,
)
from swincap.bundles.reading import BundleFiles, read_whole
from swincap.bundles.writing import checksums_in, staged
from swincap.encoders.weights import checked, download, locate
from swincap.specs import (
    MAX_LENGTH,
    PIXEL_SHUFFLE,
    EncoderSpec,
    LanguageTag,
    LlamaSpec,
    Sha256,
    Spec,
)

_PATCH = 16  # pixels


class VlmManifest(Spec):
    format_version: Literal[3] = 3
    architecture: Literal["smolvlm"] = "smolvlm"
    version: str = Field("1", min_length=1, max_length=64)
    language: LanguageTag = "en"
    licence: str = "unspecified"
    description: Description = ""
    encoder: EncoderSpec  # the vision tower, whose weights file holds the language model too
    feature_size: int = Field(ge=1)
    language_model: LlamaSpec
    tokenizer_sha256: Sha256  # of the tokenizer.json in the bundle, or else beside the weights
    prompt: str = Field(min_length=1)  # what asks for a caption
    first_words: list[str]  # a caption starts with the likeliest of these
    max_length: int = Field(30, ge=1, le=MAX_LENGTH)
    map_heads: list[tuple[int, int]] = Field(min_length=1)  # a layer and a head of it, from 0
    plain_captions: dict[Kind, list[str]] = {}  # template captions, as in `Manifest`
    low_confidence_below: float = Field(0.2, ge=0, le=1)
    tagger_encoder: EncoderSpec | None = None  # the one that the tagger was fitted on
    scores: dict[str, dict[str, float]] = {}
    files: dict[str, Sha256] = {}
    files_from: BundleName | None = None

    @model_validator(mode="after")
    def _has_those_heads(self) -> Self:
        layers, heads = range(self.language_model.layers), range(self.language_model.heads)
        if not all(layer in layers and head in heads for layer, head in self.map_heads):
            raise ValueError("map_heads names a head that the language model does not have")
        return self

    @property
    def cells(self) -> int:
        return (self.encoder.preprocessing.size // _PATCH // PIXEL_SHUFFLE) ** 2


@dataclass(frozen=True)
class VlmBundle:
    folder: Path
    manifest: VlmManifest
    summary: Summary
    tagger: Tagger | None
    kinds: KindClassifier | None

    @property
    def encoder(self) -> EncoderSpec:
        return self.manifest.encoder.inside(self.folder)

    @property
    def tagger_encoder(self) -> EncoderSpec | None:
        return self.manifest.tagger_encoder and self.manifest.tagger_encoder.inside(self.folder)

    def tokenizer_file(self) -> Path:
        file, hub = self.folder / TOKENIZER, self.manifest.encoder
        if TOKENIZER not in self.manifest.files and hub.repository:
            file = download(hub.repository, hub.revision, TOKENIZER)
        return checked(file, self.manifest.tokenizer_sha256)


def read_vlm_bundle(folder: Path) -> VlmBundle:
    def read(files: BundleFiles) -> VlmBundle:
        manifest = VlmManifest.model_validate(files.fields)
        for name, spec in (ENCODER, manifest.encoder), (TAGGER_ENCODER, manifest.tagger_encoder):
            files.check_large(name, needed=spec is not None and spec.file == name)
        tagger = files.tagger() if manifest.tagger_encoder else None
        return VlmBundle(files.folder, manifest, files.summary, tagger, files.kinds())

    return read_whole(folder, read)


def pull_vlm_bundle(source: Path, target: Path, *, overwrite: bool) -> None:
    """Write a copy that holds all that it would download, or take from another bundle."""
    bundle, files = read_vlm_bundle(source), BundleFiles(source)
    copies = {name: files.path_of(name) for name in bundle.manifest.files}
    copies |= {ENCODER: locate(bundle.encoder), TOKENIZER: bundle.tokenizer_file()}
    own: dict[str, object] = {"encoder": bundle.encoder.model_copy(update={"file": ENCODER})}
    if spec := bundle.tagger_encoder:
        copies[TAGGER_ENCODER] = locate(spec)
        own["tagger_encoder"] = spec.model_copy(update={"file": TAGGER_ENCODER})
    with staged(target, overwrite=overwrite) as staging:
        for name, path in copies.items():
            shutil.copyfile(path, staging / name)
        own |= {"files": checksums_in(staging), "files_from": None}
        manifest = bundle.manifest.model_copy(update=own)
        (staging / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (staging / CARD).write_text(files.card, encoding="utf-8")
        read_vlm_bundle(staging)
