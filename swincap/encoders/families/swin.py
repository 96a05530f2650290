"""Swin Transformers."""

import warnings
from typing import Any, ClassVar

import onnx
import timm
import torch
from torch import Tensor

from swincap.encoders.families.family import SWIN_AND_VIT, Family, Pretrained, arrays_of, renamed
from swincap.encoders.families.swin_graph import swin_graph
from swincap.specs import EncoderSpec

_TINY = "swin_tiny_patch4_window7_224"
# timm merges patches at the start of a stage, and `transformers` at the end of the one before.
_MERGES = [(rf"{stage}\.downsample", f"{stage + 1}.downsample") for stage in (2, 1, 0)]


class Swin(Family):
    pretrained: ClassVar = {
        "swin-t": Pretrained(
            _TINY, f"timm/{_TINY}.ms_in22k_ft_in1k", "d80a6aa3419a7f825d780d7dfe7fbf78f4a65039"
        ),
        "swin-t-1k": Pretrained(
            _TINY,
            "microsoft/swin-tiny-patch4-window7-224",
            "d00d478bfaf1f417d34a1186673ad4b4be264c51",
        ),
        "swin-b": Pretrained(
            "swin_base_patch4_window7_224",
            "microsoft/swin-base-patch4-window7-224",
            "20d6c26ef6455d36c0a78671d787c5da57513d4b",
        ),
    }

    def has(self, architecture: str) -> bool:
        return timm.models.is_model_in_modules(architecture, ["swin_transformer"])

    def arguments(self, architecture: str, size: int) -> dict[str, Any]:
        window = {"window_size": size // 32} if _has_whole_windows(architecture, size) else {}
        return super().arguments(architecture, size) | window

    def adapt(self, weights: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
        if any(name.startswith("swin.") for name in weights):
            weights = renamed(weights, [*SWIN_AND_VIT, *_MERGES])
        known = model.state_dict()
        own = {name: tensor.float() for name, tensor in weights.items() if name in known}
        if "head.fc.weight" not in own:  # by this key, timm tells its layout from Microsoft's first
            own["head.fc.weight"] = torch.empty(0)
        with warnings.catch_warnings(action="ignore"):  # about timm's own tensor layout
            return dict(timm.models.swin_transformer.checkpoint_filter_fn(own, model))

    def int8_graph(self, model: Any, spec: EncoderSpec) -> onnx.ModelProto | None:
        if not _has_whole_windows(spec.architecture, spec.preprocessing.size):
            return None
        return swin_graph(arrays_of(model), spec.preprocessing, tanh_gelu=spec.tanh_gelu)


def _has_whole_windows(architecture: str, size: int) -> bool:
    """Whether the window can be the last grid, as at 224 and 384, and so needs no padding."""
    return "_patch4_" in architecture and size % 32 == 0
