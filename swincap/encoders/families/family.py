"""What differs between families of encoders. The defaults fit any timm model."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import onnx
import timm
from numpy.typing import NDArray
from torch import Tensor, nn

from swincap.specs import EncoderSpec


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
