"""What differs between families of encoders, and what they share. The defaults fit any of timm."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import onnx
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from swincap.runtime.onnx_graph import Graph
from swincap.specs import EncoderSpec, Preprocessing

Renames = Sequence[tuple[str, str]]  # patterns and their replacements, applied in order

# From the names that `transformers` gives the weights to those of timm.
SWIN_AND_VIT: Renames = [
    (r"^(swin|vit)\.(encoder\.)?", ""),
    (r"^layer\.", "blocks."),
    (r"^layernorm\.", "norm."),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.norm", "patch_embed.norm"),
    (r"^embeddings\.cls_token", "cls_token"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.(self|attention)", "attn"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"output\.dense", "mlp.fc2"),
]


class Pretrained(NamedTuple):
    """Weights on the hub that `--encoder` knows by a short name."""

    architecture: str
    repository: str
    revision: str
    family: str | None = None  # as in `EncoderSpec`


class Family:
    pretrained: ClassVar[Mapping[str, Pretrained]] = {
        "resnet-50": Pretrained(
            "resnet50", "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"
        ),
    }

    def has(self, architecture: str) -> bool:
        """Whether an architecture belongs here when its spec names no family."""
        return True

    def arguments(self, architecture: str, size: int) -> dict[str, Any]:
        """For `timm.create_model`."""
        config = timm.get_pretrained_cfg(architecture)
        return {"img_size": size} if config and config.fixed_input_size else {}

    def adapt(self, weights: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
        """Give a file's weights the model's names, and fit their position tables to its size."""
        return weights

    def features(self, model: Any, images: Tensor) -> Tensor:
        """From normalised (B, 3, size, size), as `Encoder` returns them."""
        features: Tensor = model.forward_features(images)
        if features.ndim == 3:  # class tokens, then cells
            return features[:, getattr(model, "num_prefix_tokens", 0) :]
        if getattr(model, "output_fmt", "NCHW") != "NHWC":
            features = features.permute(0, 2, 3, 1)
        return features.flatten(1, 2)

    def int8_graph(self, model: Any, spec: EncoderSpec) -> onnx.ModelProto | None:
        """One written from the weights. With None, the model is traced and then quantized."""
        return None


def arrays_of(model: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def renamed(weights: Mapping[str, Tensor], renames: Renames) -> dict[str, Tensor]:
    """Also joins each attention's `query`, `key` and `value` into timm's `qkv`."""
    result = {}
    for name, tensor in weights.items():
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        result[name] = tensor
    for query in [name for name in result if ".query." in name]:
        parts = [result.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        result[query.replace("query", "qkv")] = torch.cat(parts)
    return result


def embed_patches(
    graph: Graph, kernel: NDArray[Any], bias: NDArray[Any], preprocessing: Preprocessing
) -> str:
    """From the graph's `pixels` to (patches, channels), with their normalisation folded in."""
    op, patch = graph.op, kernel.shape[-1]
    side = preprocessing.size // patch
    mean, std = 255 * np.array([preprocessing.mean, preprocessing.std], np.float32)[..., None]
    kernel = kernel.transpose(2, 3, 1, 0) / std
    rows = op("Reshape", "pixels", [side, patch, side, -1])
    patches = op("Reshape", op("Transpose", rows, perm=[0, 2, 1, 3]), [side**2, -1])
    return op(
        "Gemm",
        op("Cast", patches, to=onnx.TensorProto.FLOAT),
        kernel.reshape(-1, len(bias)),
        bias - (kernel * mean).sum((0, 1, 2)),
    )
