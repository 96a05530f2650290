"""What a caller can ask for. The service's query string is this same type."""

from typing import Annotated

from pydantic import Field, ValidationError, field_validator

from swincap.errors import InvalidOptionError
from swincap.specs import MAX_BEAM_SIZE, MAX_LENGTH, Spec, describe

MAX_TAGS = 50
MAX_PROMPT = 2000  # characters


class Options(Spec):
    beam_size: Annotated[int, Field(ge=1, le=MAX_BEAM_SIZE)] | None = Field(
        None, description="Sentences kept at each step. The default is the model's own."
    )
    num_captions: int = Field(
        1, ge=1, le=MAX_BEAM_SIZE, description="The caption and its alternatives. Widens the beam."
    )
    max_length: Annotated[int, Field(ge=1, le=MAX_LENGTH)] | None = Field(
        None, description="Words at most. The default is the model's own."
    )
    attention: bool = Field(True, description="False leaves out each word's map and box.")
    raw_attention: bool = Field(
        False, description="True gives the softmax weights, not weighted by evidence."
    )
    tags: int = Field(0, ge=0, le=MAX_TAGS, description="How many tags to give at most.")
    text: bool = Field(False, description="Read the text in the picture, and quote it.")
    prompt: Annotated[str, Field(max_length=MAX_PROMPT)] | None = Field(
        None, description="A question or an instruction, for a model that takes one."
    )

    @field_validator("prompt")
    @classmethod
    def _none_if_blank(cls, prompt: str | None) -> str | None:
        return (prompt or "").strip() or None


def parse_options(**options: object) -> Options:
    try:
        return Options.model_validate(options)
    except ValidationError as error:
        raise InvalidOptionError(f"Invalid option {describe(error)}.") from None
