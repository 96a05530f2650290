"""The service's own JSON. A caption's is in `swincap.result`."""

from typing import Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from app.problems import Problem
from swincap.result import Caption, ModelInfo, Options


class CaptionQuery(Options):
    model_config = ConfigDict(extra="ignore")

    model: str | None = Field(None, description="A name from /models. Else the default model.")


class JsonImage(BaseModel):
    model_config = ConfigDict(extra="allow")

    image: str = Field(
        validation_alias=AliasChoices("image", "inputs"), description="Base64, or a data: URL."
    )


class NamedCaption(Caption):
    filename: str


class NamedProblem(BaseModel):
    filename: str
    error: Problem


class BatchResults(BaseModel):
    results: list[NamedCaption | NamedProblem] = Field(description="In the order of the files.")


class ServedModel(ModelInfo):
    licence: str
    default: bool
    loaded: bool = Field(description="False for one that the first request for it will load.")
    device: str
    scores: dict[str, dict[str, float]] = Field(description="By split, then metric, x100.")


class ModelList(BaseModel):
    models: list[ServedModel]


class Health(BaseModel):
    status: Literal["ok"] = "ok"
