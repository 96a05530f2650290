"""SmolVLM's vision tower: a SigLIP whose patches are joined four by four (a pixel shuffle)."""

import math
from typing import Any, ClassVar

import onnx
from torch import Tensor

from swincap.encoders.families.family import arrays_of, renamed
from swincap.encoders.families.siglip import IMAGE_TOWER, Siglip
from swincap.encoders.families.siglip_graph import SiglipGraph
from swincap.specs import PIXEL_SHUFFLE, EncoderSpec


def pixel_shuffle(tokens: Tensor) -> Tensor:
    B, N, C = tokens.shape
    side = math.isqrt(N) // PIXEL_SHUFFLE
    blocks = tokens.view(B, side, PIXEL_SHUFFLE, side, PIXEL_SHUFFLE, C)
    return blocks.transpose(2, 3).reshape(B, side * side, -1)


class SmolVlm(Siglip):
    """A cell's feature is the features of its sixteen patches, one after another."""

    pretrained: ClassVar = {}

    def arguments(self, architecture: str, size: int) -> dict[str, Any]:
        return super().arguments(architecture, size) | {"global_pool": "", "class_token": False}

    def adapt(self, weights: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
        tower = {k: v for k, v in weights.items() if k.startswith("model.vision_model.")}
        weights = renamed(tower, [(r"^model\.", ""), *IMAGE_TOWER])
        return weights | {name: weights[name][None] for name in weights.keys() & {"pos_embed"}}

    def features(self, model: Any, images: Tensor) -> Tensor:
        return pixel_shuffle(model.forward_features(images))

    def int8_graph(self, model: Any, spec: EncoderSpec) -> onnx.ModelProto:
        size, heads = spec.preprocessing.size, model.blocks[0].attn.num_heads
        graph = SiglipGraph(arrays_of(model), heads, size)
        op, side = graph.op, graph.side // PIXEL_SHUFFLE
        blocks = op("Reshape", graph.tower(spec.preprocessing), [side, PIXEL_SHUFFLE, side, -1])
        cells = op("Transpose", blocks, perm=[0, 2, 1, 3])
        return graph.finish(op("Reshape", cells, [1, side * side, -1]))
