"""The one look at a photo's features, whose findings every later step shares."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from swincap.analysis.domain import Domain
from swincap.analysis.kinds import Kind, KindClassifier
from swincap.analysis.tagger import Tagger


@dataclass(frozen=True)
class Analysis:
    features: Tensor  # (cells, width), on the model's device
    tags: Tensor  # the confidence of each of the tagger's tags; empty with no tagger
    beliefs: Tensor  # the log-odds that each is the main subject
    shares: Tensor  # of the tagger's classes, from which a tag is located
    kind: Kind | None  # None with no classifier of kinds
    kind_probability: float
    domains: frozenset[Domain]  # those of adapted models that the photo lies in


class Analyser:
    def __init__(
        self,
        device: torch.device,
        tagger: Tagger | None = None,
        kinds: KindClassifier | None = None,
        domains: Sequence[Domain] = (),
    ) -> None:
        self.tagger = tagger and copy.deepcopy(tagger).to(device)
        self.kinds, self._domains = kinds, domains

    @torch.inference_mode()
    def __call__(self, features: Tensor) -> Analysis:
        """One photo at a time, since a batch would alter the last bits of the confidences."""
        tags = beliefs = shares = features.new_empty(1, 0)
        if self.tagger:
            shares = self.tagger.shares(features[None])
            beliefs = self.tagger.beliefs(features[None], shares)
            tags = self.tagger(features[None], beliefs)
        kind, probability = self.kinds(features) if self.kinds else (None, 0.0)
        domains = frozenset(each for each in self._domains if each.holds(features))
        return Analysis(features, tags[0], beliefs[0], shares[0], kind, probability, domains)
