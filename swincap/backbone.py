"""Any timm model as a function from pixels to a grid of features.

Importing timm takes seconds, so a CPU that has a cached export never imports this module.
"""

import warnings
from typing import Any

import timm
import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn

from swincap.errors import ModelError
from swincap.manifest import EncoderSpec, Preprocessing
from swincap.weights import load_weights, locate


class Backbone(nn.Module):
    """Starts with random weights: `load_backbone` gives the pretrained ones."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: str, preprocessing: Preprocessing) -> None:
        super().__init__()
        if not timm.is_model(architecture):
            raise ModelError(f"timm {timm.__version__} has no architecture {architecture!r}.")
        config = timm.get_pretrained_cfg(architecture)
        sized: dict[str, Any] = {}
        if config and config.fixed_input_size:
            sized["img_size"] = preprocessing.size
        if has_whole_windows(architecture, preprocessing.size):
            sized["window_size"] = preprocessing.size // 32
        self.model: Any = timm.create_model(architecture, num_classes=0, **sized)
        self.register_buffer("mean", 255 * torch.tensor(preprocessing.mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(preprocessing.std), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """uint8 (B, size, size, 3) to (B, N, C): the N cells of a square grid, row by row."""
        images = ((pixels.to(self.mean.dtype) - self.mean) / self.std).permute(0, 3, 1, 2)
        features: Tensor = self.model.forward_features(images)
        if features.ndim == 3:  # a ViT: class tokens, then cells
            return features[:, getattr(self.model, "num_prefix_tokens", 0) :]
        if getattr(self.model, "output_fmt", "NCHW") != "NHWC":
            features = features.permute(0, 2, 3, 1)
        return features.flatten(1, 2)


def has_whole_windows(architecture: str, size: int) -> bool:
    """A Swin whose window can be its last grid, as at 224 and 384, and so needs no padding."""
    return architecture.startswith("swin_") and "_patch4_" in architecture and size % 32 == 0


def load_backbone(spec: EncoderSpec) -> Backbone:
    path = locate(spec)
    backbone = Backbone(spec.architecture, spec.preprocessing)
    weights = _resized(load_weights(path), backbone.model)
    wanted = backbone.model.state_dict()
    unfit = [k for k in wanted if k not in weights or weights[k].shape != wanted[k].shape]
    if unfit:
        raise ModelError(
            f"The weights in {spec.file or spec.repository} do not fit {spec.architecture}: "
            f"{len(unfit)} tensors are missing or of another shape, the first being {unfit[0]}."
        )
    backbone.model.load_state_dict({name: weights[name] for name in wanted})
    return backbone.eval()


def _resized(weights: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
    """Fit position tables that were learned at one image size to the model's."""
    if isinstance(model, timm.models.SwinTransformer):
        known = model.state_dict()
        own = {name: tensor.float() for name, tensor in weights.items() if name in known}
        if "head.fc.weight" not in own:  # by this key, timm tells its layout from Microsoft's first
            own["head.fc.weight"] = torch.empty(0)
        with warnings.catch_warnings(action="ignore"):  # about timm's own tensor layout
            return dict(timm.models.swin_transformer.checkpoint_filter_fn(own, model))
    positions = weights.get("pos_embed")
    if isinstance(model, timm.models.VisionTransformer) and positions is not None:
        weights["pos_embed"] = resample_abs_pos_embed(
            positions,
            new_size=list(model.patch_embed.grid_size),
            num_prefix_tokens=0 if model.no_embed_class else model.num_prefix_tokens,
        )
    return weights
