"""Plain Vision Transformers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import timm
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor

from swincap.encoders.families.family import SWIN_AND_VIT, Family, Pretrained, renamed


class Vit(Family):
    pretrained: ClassVar[Mapping[str, Pretrained]] = {
        "vit-b": Pretrained(
            "vit_base_patch16_224",
            "google/vit-base-patch16-224",
            "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
        ),
    }

    def has(self, architecture: str) -> bool:
        return timm.models.is_model_in_modules(
            architecture, ["vision_transformer", "vision_transformer_hybrid", "deit", "vitamin"]
        )

    def adapt(self, weights: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
        if any(name.startswith("vit.") for name in weights):
            weights = renamed(weights, SWIN_AND_VIT)
        if "pos_embed" in weights:
            weights["pos_embed"] = resample_abs_pos_embed(
                weights["pos_embed"],
                new_size=list(model.patch_embed.grid_size),
                num_prefix_tokens=0 if model.no_embed_class else model.num_prefix_tokens,
            )
        return weights
