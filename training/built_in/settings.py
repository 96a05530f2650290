"""The declared recipe: `sources.toml`, and one file of settings in models/ for each model."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swincap.analysis.kinds import Kind
from swincap.specs import Spec

HERE = Path(__file__).parent


class Source(Spec):
    """The head of `sources.toml` explains these."""

    folder: str
    origin: str
    credit: str
    terms: str
    captions: str | None = None
    has_boxes: bool = False
    photos: int | None = None
    pattern: re.Pattern[str] = re.compile("")
    keywords: list[str] = []


class Stage(Spec):
    """A second run, from the weights of the first, on its photos and any new captions."""

    captions: list[str] = []  # files of DATA, by people
    sources: list[str] = []  # rows for the table on the card
    replayed: int | None = None  # how many of the first run's photos, or else all
    training: dict[str, Any]


class ModelSettings(Spec):
    version: str
    description: str
    licence: str = "Non-commercial research and education"
    starts_from: str | None = None  # a built-in model, which is made first
    photos: dict[str, int] = {}  # the most to take of a set, in place of the set's own number
    best_labelled: bool = False  # take only the photos that have keywords or boxes
    training: dict[str, Any] = {}  # settings of `swincap-train fit`
    then: Stage | None = None
    search: dict[str, Any] = {}  # a change to these, or to the three below, needs no new training
    error_cost: float | None = None  # as in `WordErrors`, for a model that has judgements
    templates: dict[Kind, list[str]] = {}
    low_confidence_below: float | None = None  # else it flags a fifth of the dev photos
    image_size: int | None = None  # of a model whose encoder is distilled, on that many photos:
    distilled_on: int = 0


@dataclass(frozen=True)
class Declared:
    """A folder laid out as this one is."""

    folder: Path = HERE

    def sources(self) -> dict[str, Source]:
        return {name: Source(**each) for name, each in self._read("sources.toml").items()}

    def model(self, name: str) -> ModelSettings:
        return ModelSettings(**self._read(f"models/{name}.toml"))

    def _read(self, name: str) -> dict[str, Any]:
        return tomllib.loads((self.folder / name).read_text("utf-8"))
