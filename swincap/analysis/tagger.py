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
        self._probe_of, self._cell_probe_of = (
            {tag: row for row, tag in enumerate(tags.tolist())}
            for tags in (self.probed, self.cell_probed)
        )

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.named_buffers())

    def shares(self, features: Tensor) -> Tensor:
        """From (B, N, C), each class's share (B, R) of the classifiers' mean softmax."""
        pooled = pool(features).to(self.weight.dtype)
        logits = nn.functional.linear(pooled, self.weight, self.bias).float()
        each = [part.softmax(-1) for part in logits.split(self._sizes, -1)]
        return torch.cat(each, -1) / len(each)

    def beliefs(self, features: Tensor, shares: Tensor | None = None) -> Tensor:
        """The log-odds (B, T) that each tag is the main subject. `shares` saves finding those."""
        shares = self.shares(features) if shares is None else shares
        sums = shares.new_zeros(len(shares), len(self.names) + 1).index_add_(1, self.tag_of, shares)
        return sums[:, :-1].logit(_LEAST_BELIEF)

    def forward(self, features: Tensor, beliefs: Tensor | None = None) -> Tensor:
        """From (B, N, C), the confidences (B, T). `beliefs` saves finding those."""
        beliefs = self.beliefs(features) if beliefs is None else beliefs
        logits = self.slope * beliefs + self.intercept
        found = pool(features).to(self.probes.dtype) @ self.probes.T
        return logits.index_add(1, self.probed, found.float()).sigmoid()

    def locate(self, features: Tensor, shares: Tensor, indices: Sequence[int]) -> Tensor:
        """Class activation maps (Zhou et al., 2016) of one photo: a CPU row for each tag."""
        directions = torch.stack([self._direction(shares, tag) for tag in indices])
        if self.locator.numel():
            directions = directions @ self.locator
        for row, tag in enumerate(indices):
            if tag in self._cell_probe_of:  # boxes have shown which cells are its own
                directions[row] = self.cell_probes[self._cell_probe_of[tag]]
        return as_maps(directions @ cells_of(features).to(directions.dtype).T).cpu()

    def _direction(self, shares: Tensor, tag: int) -> Tensor:
        """Of its likeliest class and its probe."""
        likeliest = (shares + 1e-20).where(self.tag_of == tag, 0).argmax()
        direction = self.slope[tag] * self.weight[likeliest]
        if tag in self._probe_of:
            direction = direction + self.probes[self._probe_of[tag]]
        return direction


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
