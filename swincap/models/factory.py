"""From a bundle's folder to a model, by the architecture that its manifest names."""

from collections.abc import Callable
from pathlib import Path

from swincap.bundles.manifest import ATTENTION, SMOLVLM
from swincap.bundles.reading import read_bundle, read_summary
from swincap.bundles.vlm import read_vlm_bundle
from swincap.errors import ModelError
from swincap.model import Model
from swincap.models.attention.model import AttentionModel
from swincap.models.host import Host


def _open_attention(folder: Path, host: Host) -> Model:
    bundle = read_bundle(folder)
    return AttentionModel(bundle, host.encoder(bundle.encoder), host.banned_words)


def _open_smolvlm(folder: Path, host: Host) -> Model:
    from swincap.models.vlm.model import VisionLanguageModel  # the others start sooner without it

    return VisionLanguageModel(read_vlm_bundle(folder), host)


ARCHITECTURES: dict[str, Callable[[Path, Host], Model]] = {
    ATTENTION: _open_attention,
    SMOLVLM: _open_smolvlm,
}


def open_model(folder: Path, host: Host) -> Model:
    architecture = read_summary(folder).head.architecture
    if architecture not in ARCHITECTURES:
        raise ModelError(f"{folder} is a model of the kind {architecture!r}. Upgrade swincap.")
    return ARCHITECTURES[architecture](folder, host)
