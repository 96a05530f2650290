"""An encoder's weights from Hugging Face."""

from pathlib import Path

from swincap.errors import ModelError


def download_encoder(repository: str, revision: str | None, *, offline: bool = False) -> Path:
    from huggingface_hub import hf_hub_download  # a warm start needs no hub

    try:
        return Path(
            hf_hub_download(
                repository, "model.safetensors", revision=revision, local_files_only=offline
            )
        )
    except Exception as error:  # the hub's client passes on its transport's errors too
        raise ModelError(
            f"Cannot download the encoder {repository} (model.safetensors at "
            f"{revision or 'main'}) from Hugging Face: {type(error).__name__}. To supply a local "
            "copy, run `swincap pull NAME --to DIR` on a machine with a network, copy DIR here, "
            "and pass `--store DIR`."
        ) from error
