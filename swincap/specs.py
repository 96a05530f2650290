"""The settings that describe an encoder, a decoder, a tokenizer and a search."""

import hashlib
import operator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

MAX_BEAM_SIZE = 10
MAX_LENGTH = 100
PIXEL_SHUFFLE = 4  # SmolVLM joins this many patches, across and down, into one cell

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Width = Annotated[int, Field(ge=1, le=8192)]
Deviation = Annotated[float, Field(gt=0)]
LanguageTag = Annotated[str, Field(pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]+)*$")]


class Spec(BaseModel):
    """Settings that cannot change once built, and in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocessing(Spec):
    size: int = Field(224, ge=32, le=1024)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[Deviation, Deviation, Deviation] = (0.229, 0.224, 0.225)


class Adapter(Spec):
    """Changes to an encoder's weights."""

    file: str  # absolute, or relative to the bundle
    sha256: Sha256


class EncoderSpec(Spec):
    """A timm architecture, and its weights: on the hub, or in a safetensors file."""

    # A bare name. With a prefix such as `hf-hub:`, timm would fetch whatever it named.
    architecture: str = Field(pattern=r"^\w+$")
    preprocessing: Preprocessing = Preprocessing()
    repository: str | None = None
    revision: str | None = None
    file: str | None = None  # absolute, or relative to the bundle; wins over the repository
    sha256: Sha256
    cpu_precision: Literal["int8", "fp32"] = "int8"
    # Swin's int8 graph takes GELU by its tanh form. That is faster and as near to fp32, but rounds
    # otherwise, which would reword some captions of a bundle that was made without it.
    tanh_gelu: bool = Field(False, exclude_if=operator.not_)
    # Given only where the architecture does not decide it.
    family: str | None = Field(None, exclude_if=lambda value: value is None)
    adapter: Adapter | None = Field(None, exclude_if=lambda value: value is None)
    download_bytes: int | None = Field(None, ge=0, exclude_if=lambda value: value is None)

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.repository or self.file):
            raise ValueError("the encoder needs a repository or a file")
        return self

    def inside(self, folder: Path) -> Self:
        """With the files that a bundle in `folder` holds given by their full paths."""
        if adapter := self.adapter:
            adapter = adapter.model_copy(update={"file": str(folder / adapter.file)})
        file = self.file and str(folder / self.file)
        return self.model_copy(update={"file": file, "adapter": adapter})

    @property
    def fingerprint(self) -> str:
        """Equal for two encoders that compute the same features, wherever their weights lie."""
        elsewhere = {"repository", "revision", "file", "adapter", "download_bytes"}
        identity = self.model_dump_json(exclude=elsewhere | {"tanh_gelu"})
        identity += self.adapter.sha256 if self.adapter else ""
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    @property
    def graph_name(self) -> str:
        """Equal for two that also round those features alike, and so can share one graph."""
        return self.fingerprint + ("-tanh" if self.tanh_gelu else "")


class DecoderSpec(Spec):
    decoder: str = Field("lstm", description="What writes the words, such as transformer.")
    layers: int = Field(1, ge=1, le=16, description="Layers of the decoder.")
    hidden_size: Width = Field(512, description="Units in each layer.")
    embedding_size: Width = Field(256, description="Width of a word's vector.")
    memory_size: Width = Field(384, description="Width that each cell's feature is projected to.")
    attention: Literal["dot", "additive"] = Field("dot", description="How cells are scored.")
    gate: bool = Field(True, description="Scale the attended feature by a learned gate.")
    order: Literal["step-first", "attend-first"] = Field(
        "step-first",
        description="Step the LSTM and attend with its new state, or, as the papers do, attend "
        "with the old state and feed the result to the LSTM.",
    )
    tie_embeddings: bool = Field(True, description="Use the word vectors as the output layer.")
    dropout: float = Field(0.4, ge=0, lt=1, description="Share of units dropped in training.")
    class_hints: bool = Field(
        False, description="Favour words that name the encoder's ImageNet guess. English only."
    )
    tag_hints: bool = Field(
        False,
        exclude_if=operator.not_,
        description="Favour the names of a built-in model's tags, on that one's encoder.",
    )


class LlamaSpec(Spec):
    """What the shapes of a Llama's weights do not say."""

    layers: int = Field(ge=1, le=128)
    heads: int = Field(ge=1, le=128)
    key_value_heads: int = Field(ge=1, le=128)
    head_size: Literal[16, 32, 64, 128]
    rope_theta: float = Field(gt=0)
    norm_epsilon: float = Field(gt=0)


class TokenizerRules(Spec):
    keep_numbers: bool = Field(False, description="Keep numbers as words.")
    fold_articles: bool = Field(
        False,
        exclude_if=operator.not_,
        description='Learn "a" and "an" as one word, and choose between them by rule.',
    )


class SearchSpec(Spec):
    beam_size: int = Field(3, ge=1, le=MAX_BEAM_SIZE, description="The model's own beam width.")
    max_length: int = Field(30, ge=1, le=MAX_LENGTH, description="Words in a caption at most.")
    length_penalty: float = Field(
        0.7, ge=0, le=2, description="Rank sentences by log-probability over length to this power."
    )
    no_repeat: int = Field(
        3, ge=0, le=MAX_LENGTH, description="Repeat no phrase of this many words. 0 allows any."
    )
    gender_certainty: float = Field(
        0.0,
        ge=0,
        le=1,
        exclude_if=operator.not_,
        description='Write "person" unless "man" or "woman" has this share of the two.',
    )
    attribute_certainty: float = Field(
        0.0,
        ge=0,
        le=1,
        exclude_if=operator.not_,
        description="Give no colour or count unless it has this share of all colours or counts.",
    )
    caution: float = Field(
        0.0,
        ge=0,
        le=10,
        exclude_if=operator.not_,
        description="How hard to avoid naming a thing that the tagger does not see.",
    )
    trim_endings: bool = Field(
        False,
        exclude_if=operator.not_,
        description="End after the last thing that the tagger sees, where the rest is a guess.",
    )
    words_once: bool = Field(
        False, exclude_if=operator.not_, description="Repeat no word but a function word."
    )
    stop_below: float = Field(
        0.0,
        ge=0,
        le=1,
        exclude_if=operator.not_,
        description="End a caption before the first added phrase with less support than this.",
    )
    name_once: bool = Field(
        False, exclude_if=operator.not_, description="Name each of the tagger's things only once."
    )


def describe(error: ValidationError) -> str:
    """Put a validation error on one line."""
    problems = [(".".join(map(str, e["loc"])), e["msg"]) for e in error.errors()]
    return "; ".join(f"{where}: {what}" if where else what for where, what in problems)
