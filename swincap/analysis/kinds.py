"""Whether a picture is a photo, and what it is if not."""

from dataclasses import dataclass
from typing import Literal, get_args

from torch import Tensor

from swincap.analysis.tagger import as_maps
from swincap.features import cells_of, pool

Kind = Literal["photo", "drawing", "screenshot", "document", "chart", "logo", "blank"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class KindClassifier:
    """A softmax regression on the pooled features, in the order of `KINDS`."""

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> tuple[Kind, float]:
        """One photo's likeliest kind, and its probability."""
        logits = self.weight.float() @ pool(features).float().cpu() + self.bias
        probability, index = logits.softmax(-1).max(-1)
        return KINDS[index], float(probability)

    def locate(self, features: Tensor, kind: Kind) -> Tensor:
        return as_maps(cells_of(features).float().cpu() @ self.weight[KINDS.index(kind)].float())
