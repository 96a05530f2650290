"""What a request for a caption may hold, in its query string and as JSON."""

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from swincap.captions.options import Options


class CaptionQuery(Options):
    model_config = ConfigDict(extra="ignore")

    model: str | None = Field(None, description="A name from /models. Else the default model.")
    language: str | None = Field(
        None, description="A code such as de, which picks a model that writes it."
    )


class JsonImage(BaseModel):
    model_config = ConfigDict(extra="allow")

    image: str = Field(
        validation_alias=AliasChoices("image", "inputs"), description="Base64, or a data: URL."
    )
