"""SigLIP's image tower (Zhai et al., 2023), with its cells averaged two by two.

Its features end in the vector that its own attention pools, which can be compared with text.
"""

import math
from typing import Any, ClassVar

import onnx
import torch
from torch import Tensor

from swincap.encoders.families.family import Pretrained, Renames, arrays_of, renamed
from swincap.encoders.families.siglip_graph import siglip_graph
from swincap.encoders.families.vit import Vit
from swincap.errors import ModelError
from swincap.specs import EncoderSpec

IMAGE_TOWER: Renames = [
    (r"^vision_model\.", ""),
    (r"^encoder\.layers", "blocks"),
    (r"layer_norm(\d)", r"norm\1"),
    (r"self_attn\.q_proj", "attn.query"),
    (r"self_attn\.k_proj", "attn.key"),
    (r"self_attn\.v_proj", "attn.value"),
    (r"self_attn\.out_proj", "attn.proj"),
    (r"^embeddings\.patch_embedding", "patch_embed.proj"),
    (r"^embeddings\.position_embedding\.weight", "pos_embed"),
    (r"^post_layernorm", "norm"),
    (r"^head\.probe", "attn_pool.latent"),
    (r"^head\.layernorm", "attn_pool.norm"),
    (r"^head\.attention\.out_proj", "attn_pool.proj"),
    (r"^head\.", "attn_pool."),
]


class Siglip(Vit):
    pretrained: ClassVar = {
        "siglip": Pretrained(
            "vit_base_patch16_siglip_224",
            "google/siglip-base-patch16-224",
            "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
            "siglip",
        ),
    }

    def has(self, architecture: str) -> bool:
        """By timm's name alone, a SigLIP is a plain ViT with all of its cells."""
        return False

    def arguments(self, architecture: str, size: int) -> dict[str, Any]:
        if size % 32:
            raise ModelError(f"SigLIP needs an image size that is a multiple of 32, not {size}.")
        return super().arguments(architecture, size) | {"act_layer": "gelu_tanh"}

    def adapt(self, weights: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
        if tower := {k: v for k, v in weights.items() if k.startswith("vision_model.")}:
            weights = renamed(tower, IMAGE_TOWER)
            weights["pos_embed"] = weights["pos_embed"][None]
            for kind in ("weight", "bias"):
                joined = weights.pop(f"attn_pool.attention.in_proj_{kind}")
                parts = joined.tensor_split([len(joined) // 3])
                weights[f"attn_pool.q.{kind}"], weights[f"attn_pool.kv.{kind}"] = parts
        return super().adapt(weights, model)

    def features(self, model: Any, images: Tensor) -> Tensor:
        tokens = model.forward_features(images)
        B, N, C = tokens.shape
        side = math.isqrt(N) // 2
        cells = tokens.view(B, side, 2, side, 2, C).mean((2, 4)).flatten(1, 2)
        return torch.cat([cells, model.attn_pool(tokens)[:, None]], 1)

    def int8_graph(self, model: Any, spec: EncoderSpec) -> onnx.ModelProto:
        return siglip_graph(arrays_of(model), spec.preprocessing, model.attn_pool.num_heads)
