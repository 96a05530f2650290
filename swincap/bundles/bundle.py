"""A model's parts, as its folder holds them."""

from dataclasses import dataclass, replace
from pathlib import Path

from swincap.bundles.manifest import Manifest
from swincap.captions.answer import ModelInfo
from swincap.captions.confidence import Judge
from swincap.captions.domain import Domain
from swincap.decoders.decoder import Decoder
from swincap.specs import EncoderSpec
from swincap.tags.kinds import KindClassifier
from swincap.tags.tagger import Tagger
from swincap.text.spelling import Spelling
from swincap.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Summary:
    """What a bundle says of itself, with none of its weights."""

    manifest: Manifest
    info: ModelInfo


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    vocabulary: Vocabulary
    decoders: list[Decoder]  # several in an ensemble
    judge: Judge | None = None
    card: str = ""
    digest: str = ""
    tagger: Tagger | None = None
    kinds: KindClassifier | None = None
    spelling: Spelling | None = None  # of a model that writes captions as typed
    domain: Domain | None = None  # of an adapted model
    base: "Bundle | None" = None  # the model that it was adapted from, for photos outside that
    former_digest: str = ""  # what releases up to b6ae1fb gave as its digest

    def with_manifest(self, **changes: object) -> "Bundle":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    @property
    def info(self) -> ModelInfo:
        return info_of(self.folder, self.manifest, self.digest)

    @property
    def encoder(self) -> EncoderSpec:
        """The manifest's, with the files inside the bundle given by their full paths."""
        spec = self.manifest.encoder
        if adapter := spec.adapter:
            adapter = adapter.model_copy(update={"file": str(self.folder / adapter.file)})
        file = spec.file and str(self.folder / spec.file)
        return spec.model_copy(update={"file": file, "adapter": adapter})


def info_of(folder: Path, manifest: Manifest, digest: str) -> ModelInfo:
    version, language = manifest.version, manifest.language
    return ModelInfo(name=folder.name, version=version, digest=digest, language=language)
