"""The things, places and activities in a photo, each with a confidence.

Shapes: B photos, N cells, C feature width, R classes, T tags, P tags that have a probe.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from swincap.features import cells_of, pool
from swincap.specs import Spec

_LEAST_BELIEF = 1e-4


class TagName(Spec):
    name: str
    plural: str | None = None
    phrase: str | None = None  # "a horse" or "sunglasses", for a thing; else None
    synonyms: list[str] = []  # with their plurals

    @property
    def forms(self) -> list[str]:
        """In lower case, as a vocabulary has them."""
        return [form.lower() for form in (self.name, self.plural) if form]


class Tagger(nn.Module):
    """Classifiers name the main subject, and probes find common things beside it.

    A tag's belief is the mean, over the classifiers, of what their softmax gives its classes. Its
    confidence is a logistic regression on that belief and, where it has a probe, on the features.
    Nothing here is trained with a decoder, so no state dict holds it.
    """

    weight: Tensor  # (R, C): the classifiers, one after another
    bias: Tensor  # (R,)
    sizes: Tensor  # how many classes each classifier has
    tag_of: Tensor  # (R,): a class's tag, or T for none
    slope: Tensor  # (T,)
    intercept: Tensor  # (T,)
    probes: Tensor  # (P, C)
    probed: Tensor  # (P,)
    locator: Tensor  # (C, C), from a cell to the pooled vector; empty where that is their mean
    cell_probes: Tensor  # (any, C): where boxes have taught it, the direction of a tag's own cells
    cell_probed: Tensor

    def __init__(self, names: Sequence[TagName], tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.names = list(names)
        none = {"cell_probes": tensors["probes"][:0].clone(), "cell_probed": torch.zeros(0).long()}
        for key, tensor in (none | dict(tensors)).items():
            self.register_buffer(
                key, tensor.float() if tensor.is_floating_point() else tensor, False
            )
        self._sizes: list[int] = tensors["sizes"].tolist()

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.named_buffers())

    def beliefs(self, features: Tensor) -> Tensor:
        """From (B, N, C), the log-odds (B, T) that each tag is the main subject."""
        shares = self._shares(pool(features))
        sums = shares.new_zeros(len(shares), len(self.names) + 1).index_add_(1, self.tag_of, shares)
        return sums[:, :-1].logit(_LEAST_BELIEF)

    def forward(self, features: Tensor) -> Tensor:
        """From (B, N, C), the confidences (B, T)."""
        logits = self.slope * self.beliefs(features) + self.intercept
        found = pool(features).to(self.probes.dtype) @ self.probes.T
        return logits.index_add(1, self.probed, found.float()).sigmoid()

    def locate(self, features: Tensor, indices: Sequence[int]) -> Tensor:
        """Class activation maps (Zhou et al., 2016) of one photo: a CPU row for each tag."""
        tags = torch.tensor(indices, device=features.device)
        taught = self.cell_probed == tags[:, None]
        directions = taught.to(self.cell_probes.dtype) @ self.cell_probes
        if not (known := taught.any(1, True)).all():
            directions = directions.where(known, self._directions(features, tags))
        return as_maps(directions @ cells_of(features).to(directions.dtype).T).cpu()

    def _directions(self, features: Tensor, tags: Tensor) -> Tensor:
        """Of each tag's likeliest class, and of its probe."""
        (shares,) = self._shares(pool(features[None]))
        classes = (shares + 1e-20).expand(len(tags), -1).where(self.tag_of == tags[:, None], 0)
        directions = self.slope[tags, None] * self.weight[classes.argmax(-1)]
        directions = directions + (self.probed == tags[:, None]).to(self.probes.dtype) @ self.probes
        return directions @ self.locator if self.locator.numel() else directions

    def _shares(self, pooled: Tensor) -> Tensor:
        logits = nn.functional.linear(pooled.to(self.weight.dtype), self.weight, self.bias).float()
        each = [part.softmax(-1) for part in logits.split(self._sizes, -1)]
        return torch.cat(each, -1) / len(each)


def as_maps(scores: Tensor) -> Tensor:
    """Rows that sum to 1: the square of how far each cell is above the mean, lightly blurred."""
    above = (scores.float() - scores.float().mean(-1, True)).relu().square()
    side, blur = (
        math.isqrt(scores.shape[-1]),
        above.new_tensor([[[[1, 2, 1], [2, 6, 2], [1, 2, 1]]]]),
    )
    maps = (
        nn.functional.conv2d(above.view(-1, 1, side, side), blur, padding=1).view_as(above) + 1e-12
    )
    return maps / maps.sum(-1, True)
