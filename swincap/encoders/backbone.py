"""Any timm model as a function from pixels to a grid of features.

Importing timm takes seconds, so a CPU that has a cached export never imports this module.
"""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from swincap.encoders.families import family_of
from swincap.encoders.weights import checked, load_weights, locate, merged
from swincap.errors import ModelError
from swincap.specs import EncoderSpec, Preprocessing


class Backbone(nn.Module):
    """Starts with random weights: `load_backbone` gives the pretrained ones."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, architecture: str, preprocessing: Preprocessing, family: str | None = None
    ) -> None:
        super().__init__()
        self.family = family_of(architecture, family)
        arguments = self.family.arguments(architecture, preprocessing.size)
        self.model: Any = timm.create_model(architecture, num_classes=0, **arguments)
        self.register_buffer("mean", 255 * torch.tensor(preprocessing.mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(preprocessing.std), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """uint8 (B, size, size, 3) to features, as `Encoder` returns them."""
        images = ((pixels.to(self.mean.dtype) - self.mean) / self.std).permute(0, 3, 1, 2)
        return self.family.features(self.model, images)


def load_backbone(spec: EncoderSpec) -> Backbone:
    path = locate(spec)
    backbone = Backbone(spec.architecture, spec.preprocessing, spec.family)
    weights = backbone.family.adapt(load_weights(path), backbone.model)
    if adapter := spec.adapter:
        weights = merged(weights, load_weights(checked(Path(adapter.file), adapter.sha256)))
    wanted = backbone.model.state_dict()
    unfit = [k for k in wanted if k not in weights or weights[k].shape != wanted[k].shape]
    if unfit:
        raise ModelError(
            f"The weights in {spec.file or spec.repository} do not fit {spec.architecture}: "
            f"{len(unfit)} tensors are missing or of another shape, the first being {unfit[0]}."
        )
    backbone.model.load_state_dict({name: weights[name] for name in wanted})
    return backbone.eval()
