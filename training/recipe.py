"""Every setting of a run, in one flat object: a flag and a TOML key for each field."""

import logging
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, FilePath, field_validator

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import Description
from swincap.decoders.factory import DECODERS
from swincap.errors import InvalidOptionError
from swincap.specs import DecoderSpec, EncoderSpec, LanguageTag, SearchSpec, Spec, TokenizerRules
from swincap.system.files import read_text

Part = TypeVar("Part", bound=Spec)

_log = logging.getLogger(__name__)
_NOT_INHERITED = (
    "caution trim_endings name_once attribute_certainty words_once stop_below"
).split()
_RECIPES = Path(__file__).parent / "recipes"


class Recipe(DecoderSpec, SearchSpec, TokenizerRules):
    language: LanguageTag | None = Field(
        None, description="Such as en or vi. Given, it drops captions in any other language."
    )
    version: str = Field("1", min_length=1, max_length=64, description="The model's version.")
    licence: str = Field("unspecified", description="The model's terms of use, in a few words.")
    description: Description = Field("", description="What the model is for, in one line.")
    translations: FilePath | None = Field(
        None, description="TOML with the tags and template captions in the captions' language."
    )
    card: FilePath | None = Field(None, description="Markdown that opens the model card.")

    image_column: str | None = Field(None, description="The header above the photos' names.")
    caption_column: str | None = Field(None, description="The header above the captions.")
    group_column: str | None = Field(
        None, description="Photos that agree in this column, such as a patient, share a split."
    )
    splits: Literal["given", "random", "none"] = Field(
        "given",
        description="given: a file's own, or else a seeded 80/10/10 or cross-validation. "
        "random: always 80/10/10. none: train on every photo, with no verdict.",
    )
    cross_validate: bool = Field(
        True, description="Judge under 500 photos with no splits by 5 folds, then train on all."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Decides splits, first weights and order.")
    repeat: str = Field(
        "",
        pattern=r"^([^,=]+=[1-9]\d?(,|$))*$",
        description="Caption files that count several times, such as ward.csv=4,garden.csv=2.",
    )
    weight: str = Field(
        "",
        pattern=r"^([^,=]+=\d{1,2}(\.\d+)?(,|$))*$",
        description="Files whose captions weigh more or less in the loss, such as web.csv=0.3.",
    )
    train_only: str = Field(
        "", description="Caption files, with commas, that are never held out nor scored against."
    )
    other_style: str = Field(
        "", description="Caption files, with commas, to learn words from and not a way of writing."
    )
    sentences: FilePath | None = Field(
        None, description="Captions with no photos, one a line. Each joins the photo it fits best."
    )
    as_typed: bool = Field(
        True, description="Keep capitals, numbers and punctuation. Else learn lower-case words."
    )
    keep_base: bool = Field(
        True, description="With --init, leave photos unlike yours to the model that it starts from."
    )
    clean: bool = Field(True, description="Repair the captions, and drop other languages.")
    min_count: int | None = Field(
        None, ge=1, description="Rarer words are unknown. From 1 to 5 by the number of captions."
    )

    encoder: str = Field(
        "swin-t", description="A short name, such as swin-t, swin-b or siglip, or a timm name."
    )
    encoder_weights: FilePath | None = Field(None, description="A safetensors file, not the hub's.")
    image_size: int | None = Field(None, ge=32, le=1024, description="Else the encoder's own.")
    fine_tune: bool = Field(False, description="Train the encoder too. Slow without a GPU.")
    cpu_precision: Literal["int8", "fp32"] = Field("int8", description="Of captioning on a CPU.")
    word_vectors: FilePath | None = Field(None, description="GloVe or word2vec text, of any width.")
    freeze_embeddings: bool = Field(False, description="Keep the word vectors as they start.")

    label_smoothing: float = Field(0.1, ge=0, lt=1, description="Target share spread evenly.")
    self_critical: bool = Field(
        False, description="Learn from CIDEr, not word by word. Needs --init."
    )
    doubly_stochastic: float = Field(
        0.0, ge=0, description="Weight of the pull of each cell's total attention toward 1."
    )
    noise_weight: float = Field(0.0, ge=0, description="Weight of a second pass on noisy words.")
    noise_rate: float = Field(0.15, ge=0, le=1, description="Share of words replaced in it.")
    flip: bool = Field(False, description="Mirror half the photos. Swaps left and right.")
    crop: bool = Field(False, description="Crop half the photos at random.")
    degrade: bool = Field(
        False, description="Shrink and compress half the photos, where sets differ in sharpness."
    )
    views: int = Field(
        3, ge=1, le=100, description="Flipped or cropped copies cached, when frozen."
    )

    epochs: int | None = Field(None, ge=1, description="Else 8, or more for a small set.")
    steps: int | None = Field(None, ge=1, description="Optimiser steps, in place of epochs.")
    batch_size: int | None = Field(
        None, ge=1, description="Captions a step. Else 16 photos' worth."
    )
    optimizer: Literal["adamw", "adam"] = Field("adamw", description="How weight decay is applied.")
    learning_rate: float = Field(2e-3, gt=0, description="The decoder's, at its peak.")
    encoder_learning_rate: float = Field(1e-4, gt=0, description="The encoder's, when fine-tuned.")
    weight_decay: float | None = Field(
        None, ge=0, description="On weight matrices. Else 0.05 with adamw, and none with adam."
    )
    schedule: Literal["one-cycle", "warm-restarts", "constant"] = Field(
        "one-cycle", description="How the learning rate moves."
    )
    restart_epochs: int = Field(4, ge=1, description="Epochs between warm restarts.")
    mixed_precision: bool = Field(
        True, description="16-bit products, on a GPU or a CPU with bfloat16."
    )
    select_by: Literal["cider", "bleu4"] = Field("cider", description="The dev score to keep by.")
    patience: int | None = Field(
        None, ge=1, description="Stop after this many scorings with no gain."
    )
    score_every: int = Field(1, ge=1, description="Epochs between scorings of the dev split.")
    calibrate: bool = Field(True, description="Fit the confidence, and doubt strange pictures.")
    kinds: bool = Field(
        True, description="From scratch, take the kinds of the built-in model with that encoder."
    )

    @field_validator(
        *"decoder attention order splits cpu_precision optimizer schedule select_by".split(),
        "language",
        mode="before",
    )
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower().replace("_", "-") if isinstance(value, str) else value

    @field_validator("decoder")
    @classmethod
    def _a_known_decoder(cls, name: str) -> str:
        if name not in DECODERS:
            raise ValueError(f"the decoders are {', '.join(DECODERS)}")
        return name

    def part(self, kind: type[Part]) -> Part:
        return kind.model_validate(self.model_dump(include=set(kind.model_fields)))


def build_recipe(
    name: str | None, config: Path | None, flags: Mapping[str, Any], base: Bundle | None = None
) -> Recipe:
    """Each wins over those before it: the model being adapted, the named recipe, TOML, flags."""
    name = name or ("adapt" if base else "default")
    known = {path.stem: path for path in sorted(_RECIPES.glob("*.toml"))}
    if name not in known:
        raise InvalidOptionError(f"No recipe is named {name!r}. Choose from {', '.join(known)}.")
    chosen = (_read_toml(config) if config else {}) | dict(flags)
    settings = _read_toml(known[name])
    if "keep_numbers" in chosen:  # a choice that only lower-case words have
        settings["as_typed"] = False
    if base is None:
        recipe = Recipe.model_validate(settings | chosen)
        if recipe.self_critical:
            raise InvalidOptionError(
                "Self-critical training starts from a trained model. Give --init."
            )
        return recipe
    if len(base.decoders) > 1:
        raise InvalidOptionError(f"{base.folder} is an ensemble. Give --init one of its members.")
    manifest = base.manifest
    shape = manifest.decoder.model_dump(exclude={"dropout"})
    shape |= {"image_size": manifest.encoder.preprocessing.size, "word_vectors": None}
    shape |= {"encoder": manifest.encoder.architecture, "encoder_weights": None}
    shape |= {"cpu_precision": manifest.encoder.cpu_precision}
    for key in sorted(shape.keys() & (settings | chosen).keys()):
        value = (settings | chosen)[key]
        if value == shape[key] or (key == "encoder" and _is_short_name(value, manifest.encoder)):
            continue
        if key in chosen:
            raise InvalidOptionError(f"--init keeps the model's own {key}, so leave that out.")
        _log.warning(
            "--init keeps the model's own %s (%s), and not the recipe's (%s).",
            key,
            shape[key],
            value,
        )
    inherited = manifest.search.model_dump() | manifest.tokenizer.model_dump()
    inherited["licence"] = manifest.licence
    if (settings | chosen).get("self_critical"):  # a second stage of the same model
        inherited |= {"as_typed": base.spelling is not None, "keep_base": False}
    else:  # the tagger may not know the new photos' things, and their captions may need a colour
        for key in _NOT_INHERITED:
            inherited.pop(key, None)
    return Recipe.model_validate(inherited | settings | chosen | shape)


def _is_short_name(name: object, encoder: EncoderSpec) -> bool:
    from swincap.encoders.families import PRETRAINED  # takes seconds

    known = PRETRAINED.get(str(name).lower())
    return known == (encoder.architecture, encoder.repository, encoder.revision, encoder.family)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidOptionError(f"{path} is not valid TOML: {error}.") from error
    return {key.lower().replace("-", "_"): value for key, value in settings.items()}
