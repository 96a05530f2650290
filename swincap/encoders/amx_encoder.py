"""SmolVLM's vision tower on a CPU with AMX, the matrix unit of recent Xeons.

Attention over 1,024 patches is the tower's largest cost in ONNX Runtime, which has it in fp32
alone. Here it runs in bfloat16. The products are oneDNN's, with their GELUs and sums fused in.
Shapes: N patches, C channels.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, scaled_dot_product_attention

from swincap.encoders.backbone import Backbone
from swincap.encoders.families.smolvlm import pixel_shuffle
from swincap.images import Pixels
from swincap.runtime.rotations import random_rotation
from swincap.system.hardware import Backend

_ROWS = 256  # patches at a time, whose activations then stay in a core's own cache
_LEVELS = 127 / 4.5  # int8 steps in one deviation: a rotated, normalised value is all but Gaussian
_EPSILON = 1e-6


class AmxEncoder:
    """One photo at a time, on the calling thread."""

    batch_size = 1
    backend: Backend = "onnx"  # what runs the model after it

    @torch.no_grad()
    def __init__(self, backbone: Backbone, identity: str) -> None:
        self.device, self.identity = torch.device("cpu"), identity
        self.parameters = sum(each.numel() for each in backbone.parameters())
        model, self._mean, self._std = backbone.model, backbone.mean, backbone.std
        # With each row's mean taken out, a layer norm commutes with the rotation, if that leaves
        # the rows' means at 0. So it turns within the space of such rows.
        size = model.embed_dim
        basis = torch.linalg.qr(torch.eye(size)[:, 1:] - 1 / size).Q  # (C, C - 1)
        self._rotation = basis @ random_rotation(size - 1) @ basis.T
        self._patches, self._norm = model.patch_embed.proj, model.norm
        self._positions = (model.pos_embed[0] @ self._rotation).bfloat16()
        kernel = self._patches.weight.permute(0, 2, 3, 1).flatten(1)
        self._embed = _bf16_sum(kernel, self._patches.bias, self._rotation)
        self._blocks = [_Block(each, self._rotation) for each in model.blocks]

    @torch.no_grad()
    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        return pixel_shuffle(torch.stack([self._encode(each) for each in photos]))

    def _encode(self, pixels: Pixels) -> Tensor:
        image = ((torch.from_numpy(pixels) - self._mean) / self._std).bfloat16()
        patch, side = self._patches.stride[0], len(pixels) // self._patches.stride[0]
        patches = image.view(side, patch, side, -1).transpose(1, 2).reshape(side * side, -1)
        parts = [*map(self._embed, patches.split(_ROWS), self._positions.split(_ROWS))]
        for block in self._blocks:
            parts = block(parts)
        tokens: Tensor = self._norm(torch.cat(parts).float() @ self._rotation.T)
        return tokens


class _Block:
    def __init__(self, block: Any, rotation: Tensor) -> None:
        attention, mlp, self._heads = block.attn, block.mlp, block.attn.num_heads
        self._qkv = _int8_after_norm(block.norm1, attention.qkv, rotation, "none", "")
        self._proj = _bf16_sum(attention.proj.weight, attention.proj.bias, rotation)
        self._fc1 = _int8_after_norm(block.norm2, mlp.fc1, rotation, "gelu", "tanh")
        self._fc2 = _bf16_sum(mlp.fc2.weight, mlp.fc2.bias, rotation)

    def __call__(self, parts: list[Tensor]) -> list[Tensor]:
        qkv = torch.cat([*map(self._qkv, parts)]).unflatten(-1, (3, self._heads, -1))
        query, key, value = qkv[None].permute(2, 0, 3, 1, 4)
        mixed = scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
        parts = [*map(self._proj, mixed.split(_ROWS), parts)]
        return [self._fc2(self._fc1(each), each) for each in parts]


def _bf16_sum(weight: Tensor, bias: Tensor, rotation: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """A linear layer of the first argument, rotated and added to the second."""
    packed = torch.ops.mkldnn._reorder_linear_weight((rotation.T @ weight).bfloat16(), _ROWS)
    bias, product = (bias @ rotation).bfloat16(), torch.ops.mkldnn._linear_pointwise.binary
    return lambda rows, stream: product(rows, stream, packed, bias, "add")


def _int8_after_norm(
    norm: nn.LayerNorm, layer: nn.Linear, rotation: Tensor, activation: str, approximation: str
) -> Callable[[Tensor], Tensor]:
    matrix, bias = layer.weight * norm.weight @ rotation, layer.bias + layer.weight @ norm.bias
    steps = matrix.abs().amax(1).clamp(min=1e-12) / 127
    whole = (matrix / steps[:, None]).round().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(whole, [_ROWS, len(rotation)])
    weights = packed, steps, torch.zeros_like(steps, dtype=torch.long), bias
    output = 1.0, 0, torch.bfloat16, activation, list[float](), approximation
    gain = torch.full((len(rotation),), _LEVELS)

    def run(rows: Tensor) -> Tensor:
        levels = layer_norm(rows.float(), gain.shape, gain, eps=_EPSILON).round_().clamp_(-127, 127)
        result: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels.to(torch.int8), 1 / _LEVELS, 0, *weights, *output
        )
        return result

    return run
