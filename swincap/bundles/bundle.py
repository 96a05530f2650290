"""An attention model's parts, as its folder holds them."""

from dataclasses import dataclass, replace
from pathlib import Path

from swincap.analysis.domain import Domain
from swincap.analysis.kinds import KindClassifier
from swincap.analysis.tagger import Tagger
from swincap.bundles.manifest import Head, Manifest, Summary
from swincap.captions.confidence import ConfidenceEstimator
from swincap.decoders.decoder import Decoder
from swincap.decoders.word_classifier import WordClassifier
from swincap.specs import EncoderSpec
from swincap.text.spelling import Spelling
from swincap.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    vocabulary: Vocabulary
    decoders: list[Decoder]  # several in an ensemble
    estimator: ConfidenceEstimator | None = None
    card: str = ""
    digest: str = ""
    tagger: Tagger | None = None
    kinds: KindClassifier | None = None
    spelling: Spelling | None = None  # of a model that writes captions as typed
    domain: Domain | None = None  # of an adapted model
    base: "Bundle | None" = None  # the model that it was adapted from, for photos outside that
    former_digest: str = ""  # as in `Summary`
    word_classifier: WordClassifier | None = None  # of a model that learned from few photos

    def with_manifest(self, **changes: object) -> "Bundle":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    def with_implied_settings(self) -> "Bundle":
        """Formats 1 and 2 have no keys for these three settings, and others decided them."""
        manifest, search = self.manifest, self.manifest.search
        biased = manifest.decoder.tag_hints
        implied = {
            "trim_endings": search.caution > 0,
            "name_once": biased and not self.spelling and search.no_repeat > 0,
        }
        fine_tuned = biased and not (self.kinds or manifest.encoder.repository)
        return self.with_manifest(
            search=search.model_copy(update=implied), serves_tags=not fine_tuned
        )

    @property
    def lineage(self) -> list["Bundle"]:
        """This model, then the one that it was adapted from, and so on."""
        return [self, *self.base.lineage] if self.base else [self]

    @property
    def summary(self) -> Summary:
        head = Head.model_validate(self.manifest.model_dump())
        return Summary(self.folder.name, head, self.digest, self.former_digest)

    @property
    def encoder(self) -> EncoderSpec:
        return self.manifest.encoder.inside(self.folder)
