"""The service's settings. Each is a flag of `swincap serve`, and a `SWINCAP_*` variable."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from swincap.bundles.store import DEFAULT_MODEL
from swincap.system.hardware import DeviceName

_PORT = 8000


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SWINCAP_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(_PORT, ge=0, le=65535, description="The port to listen on.")
    store: Path | None = Field(None, description="A folder of bundles to add, and to watch.")
    model: str = Field(
        DEFAULT_MODEL,
        description="The default model: a name, a bundle's folder or a hub repository.",
    )
    language: str | None = Field(
        None, description="A code such as de. The default model is then one that writes it."
    )
    device: DeviceName = Field("auto", description="auto takes a CUDA GPU if there is one.")
    cuda_graphs: bool = Field(
        False, description="Pinned transfers and CUDA graphs. Run the GPU check with them first."
    )
    threads: int | None = Field(None, ge=1, le=1024, description="Else one for each usable core.")
    cache_dir: Path | None = Field(None, description="Where encoder exports are kept.")
    api_key: SecretStr | None = Field(None, description="Require this Bearer token.")
    cors_origins: str = Field("", description="Origins that browsers may call from, with commas.")
    banned_words: str = Field("", description="Words or phrases never to write, with commas.")
    text: bool = Field(False, description="Read the text in pictures by default.")
    withhold_low_confidence: bool = Field(
        False, description="The text-only routes return nothing in place of a doubtful caption."
    )
    max_queue: int = Field(128, ge=1, description="Photos accepted and not yet answered.")
    upload_memory: int = Field(768, ge=1, description="MiB for all uploads not yet decoded.")
    request_timeout: float = Field(30, gt=0, description="Seconds to answer in, upload included.")
    upload_timeout: float = Field(10, gt=0, description="Seconds that an upload may stall.")
    drain_seconds: int = Field(2, ge=0, description="Seconds to go on listening after SIGTERM.")
    reload_seconds: float = Field(1, gt=0, description="Seconds between looks at the store.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="info logs each request."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, value: object) -> object:
        """A Kubernetes Service named swincap sets SWINCAP_PORT=tcp://... in every pod."""
        return _PORT if isinstance(value, str) and value.startswith("tcp://") else value

    @field_validator("log_level", "device", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @field_validator("api_key")
    @classmethod
    def _a_usable_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()  # a secret made from a file often ends in a newline
        if not text or not text.isascii():
            raise ValueError("the key must be ASCII text, and not empty")
        return SecretStr(text)
