"""What a bundle says of itself: the schema of `manifest.json`."""

import operator
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AliasPath, ConfigDict, Field

from swincap.analysis.kinds import Kind
from swincap.captions.answer import ModelInfo
from swincap.specs import (
    DecoderSpec,
    EncoderSpec,
    LanguageTag,
    SearchSpec,
    Sha256,
    Spec,
    TokenizerRules,
    Width,
)

FORMAT_VERSION = 3  # the latest that can be read
ATTENTION, SMOLVLM = "attention", "smolvlm"  # the architectures
MANIFEST = "manifest.json"
CARD = "README.md"  # has no checksum, so that its owner can edit it
BUNDLE_FILES = (
    DECODER,
    VOCABULARY,
    ENCODER,
    CONFIDENCE,
    TAGGER,
    TAGS,
    KINDS,
    SPELLING,
    DOMAIN,
    ADAPTER,
    TOKENIZER,
    TAGGER_ENCODER,
    WORD_CLASSIFIER,
) = (
    "decoder.safetensors",
    "vocabulary.json",
    "encoder.safetensors",
    "confidence.safetensors",
    "tagger.safetensors",
    "tags.json",
    "kinds.safetensors",
    "spelling.json",
    "domain.safetensors",
    "adapter.safetensors",
    "tokenizer.json",
    "tagger-encoder.safetensors",
    "word-classifier.safetensors",
)
# Starts the names of the files of the model that this one was adapted from, which shares its
# encoder, tagger and kinds. That one may have a base of its own.
BASE = "base."
MOST_BASES = 8

Description = Annotated[str, Field(max_length=200, pattern=r"^\P{Cc}*$")]  # what a model is for
BundleName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


class SeededSplit(Spec):
    """Enough to find again the photos that training held out of a file with no splits."""

    seed: int
    group_column: str | None = None


class Head(Spec):
    """The keys that mean the same in the manifest of every architecture. `Manifest` has more."""

    model_config = ConfigDict(extra="ignore")

    architecture: str = ATTENTION
    version: str = "1"
    language: LanguageTag = "en"
    licence: str = "unspecified"
    description: str = ""
    encoder: EncoderSpec | None = None
    tagger_encoder: EncoderSpec | None = None
    cpu_precision: str = Field("", validation_alias=AliasPath("encoder", "cpu_precision"))
    beam_size: int = Field(1, validation_alias=AliasPath("search", "beam_size"))
    prompt: str | None = None  # the usual one, of a model that takes others too
    scores: dict[str, dict[str, float]] = {}
    seeded_splits: dict[Sha256, SeededSplit] = {}
    drawn_dev: SeededSplit | None = None
    cross_validated: list[Sha256] = []
    files: dict[str, Sha256] = {}
    files_from: BundleName | None = None


@dataclass(frozen=True)
class Summary:
    """What a bundle says of itself, with none of its weights."""

    name: str
    head: Head
    digest: str  # of the manifest, which has the checksums of the other files
    # Of the manifest and the card together. Outputs and runs of earlier releases hold this one.
    former_digest: str = ""

    @property
    def info(self) -> ModelInfo:
        version, language = self.head.version, self.head.language
        return ModelInfo(name=self.name, version=version, digest=self.digest, language=language)


class Manifest(Spec):
    """Of an attention model."""

    format_version: Literal[1, 2, 3] = 2
    version: str = Field("1", min_length=1, max_length=64)
    language: LanguageTag = "en"
    licence: str = "unspecified"
    description: Description = Field("", exclude_if=operator.not_)
    encoder: EncoderSpec
    feature_size: Width
    decoder: DecoderSpec = DecoderSpec()
    more_decoders: list[DecoderSpec] = Field([], max_length=15)  # an ensemble's others
    int8_decoder: bool = Field(False, exclude_if=operator.not_)  # in its file; else in 16 bits
    tokenizer: TokenizerRules = TokenizerRules()
    search: SearchSpec = SearchSpec()
    dangling_words: list[str] = []  # a caption avoids ending on these
    # Template captions for each kind that is not a photo, the best first. {} is its surest thing.
    plain_captions: dict[Kind, list[str]] = Field({}, exclude_if=operator.not_)
    # False where the encoder was fine-tuned after the tagger was fitted. The decoder has learned
    # what to make of the tagger's new outputs, but they are no longer true as tags.
    serves_tags: bool = Field(True, exclude_if=bool)
    low_confidence_below: float = Field(0.2, ge=0, le=1)
    scores: dict[str, dict[str, float]] = {}  # split, then metric, x100
    seeded_splits: dict[Sha256, SeededSplit] = {}  # by the caption file's contents
    # How training drew a dev split from the training photos of files that had none.
    drawn_dev: SeededSplit | None = Field(None, exclude_if=lambda value: value is None)
    # The caption files, by their contents, whose photos all trained after cross-validation.
    cross_validated: list[Sha256] = Field([], exclude_if=operator.not_)
    files: dict[str, Sha256] = {}
    # A bundle beside this one, which has those of the files that are not here. For built-in models.
    files_from: BundleName | None = Field(None, exclude_if=operator.not_)


def is_bundle_file(name: str) -> bool:
    if name.startswith(BASE):
        return is_bundle_file(name.removeprefix(BASE))
    return name in (MANIFEST, CARD, *BUNDLE_FILES)
