"""A few megabytes that change a pretrained encoder's weights, as LoRA does (Hu et al., 2021).

A matrix `name` gains the product of `name.up` and `name.down`. Any other tensor replaces its own.
"""

from collections.abc import Mapping

from torch import Tensor

UP, DOWN = ".up", ".down"


def merged(weights: Mapping[str, Tensor], adapter: Mapping[str, Tensor]) -> dict[str, Tensor]:
    result = dict(weights)
    for key, tensor in adapter.items():
        if (name := key.removesuffix(UP)) != key:
            result[name] = weights[name] + tensor.float() @ adapter[name + DOWN].float()
        elif not key.endswith(DOWN):
            result[key] = tensor.float()
    return result
