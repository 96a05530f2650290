"""What a bundle says of itself: the schema of `manifest.json`."""

import operator
from typing import Literal

from pydantic import Field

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
from swincap.tags.kinds import Kind

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
CARD = "README.md"  # has no checksum, so that its owner can edit it
BUNDLE_FILES = (
    DECODER,
    VOCABULARY,
    ENCODER,
    JUDGE,
    TAGGER,
    TAGS,
    KINDS,
    SPELLING,
    DOMAIN,
    ADAPTER,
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
)
# Starts the names of the files of the model that this one was adapted from, which shares its
# encoder, tagger and kinds. That one may have a base of its own.
BASE = "base."
MOST_BASES = 8


class SeededSplit(Spec):
    """Enough to find again the photos that training held out of a file with no splits."""

    seed: int
    group_column: str | None = None


class Manifest(Spec):
    format_version: Literal[1, 2] = 2
    version: str = Field("1", min_length=1, max_length=64)
    language: LanguageTag = "en"
    licence: str = "unspecified"
    encoder: EncoderSpec
    feature_size: Width
    decoder: DecoderSpec = DecoderSpec()
    more_decoders: list[DecoderSpec] = Field([], max_length=15)  # an ensemble's others
    tokenizer: TokenizerRules = TokenizerRules()
    search: SearchSpec = SearchSpec()
    dangling_words: list[str] = []  # a caption avoids ending on these
    # What is said of a picture that is not a photo, the best first. {} is its surest thing.
    plain_captions: dict[Kind, list[str]] = Field({}, exclude_if=operator.not_)
    low_confidence_below: float = Field(0.2, ge=0, le=1)
    scores: dict[str, dict[str, float]] = {}  # split, then metric, x100
    seeded_splits: dict[Sha256, SeededSplit] = {}  # by the caption file's contents
    # How training drew a dev split from the training photos of files that had none.
    drawn_dev: SeededSplit | None = Field(None, exclude_if=lambda value: value is None)
    files: dict[str, Sha256] = {}
    # A bundle beside this one, which has those of the files that are not here. For built-in models.
    files_from: str | None = Field(None, pattern=r"^\w[\w-]*$", exclude_if=operator.not_)


def is_bundle_file(name: str) -> bool:
    if name.startswith(BASE):
        return is_bundle_file(name.removeprefix(BASE))
    return name in (MANIFEST, CARD, *BUNDLE_FILES)
