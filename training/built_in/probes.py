"""Give a tagger its probes, and tag each training photo as if it were new.

Shapes: B photos, C feature width, T tags, P tags that get a probe.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from swincap.analysis.tagger import Tagger

_DECAY, _PASSES, _PHOTOS_A_STEP = 25.0, 14, 1024
_FOLDS = 3


@dataclass(frozen=True)
class Probing:
    tagger: Tagger  # with its classifiers alone
    pooled: Tensor  # (B, 1, C)
    labels: Tensor  # (B, P), from 0 to 1
    weights: Tensor  # (B, P): of each label in the loss
    probed: Tensor  # (P,)

    def cross_fitted(self) -> Tensor:
        """Confidences (B, T), each by probes that were fitted without that photo.

        A probe has learned from a photo's own caption, and so is surer there than it can be of a
        new photo. A decoder that trained on such tags would trust them too far.
        """
        tags = torch.empty(len(self.pooled), len(self.tagger.names), dtype=torch.half)
        folds = torch.arange(len(tags)) % _FOLDS
        for fold in range(_FOLDS):
            tagger = self.fitted((folds != fold).nonzero()[:, 0])
            for rows in (folds == fold).nonzero()[:, 0].split(_PHOTOS_A_STEP):
                tags[rows] = tagger(self.pooled[rows]).half()
        return tags

    def fitted(self, rows: Tensor | slice = slice(None)) -> Tagger:
        """Logistic regressions, fitted together since their labels are soft and inputs shared."""
        tagger, probed, pooled = self.tagger, self.probed, self.pooled[rows]
        labels, weights = self.labels[rows].float(), self.weights[rows].float()
        beliefs = torch.cat([tagger.beliefs(e)[:, probed] for e in pooled.split(_PHOTOS_A_STEP)])
        usual, mean = beliefs.mean(0), pooled.mean((0, 1))
        deviation = (inputs := pooled[:, 0] - mean).std()
        inputs /= deviation
        probes = torch.zeros(len(probed), inputs.shape[1], requires_grad=True)
        slope = tagger.slope[probed].requires_grad_()
        intercept = labels.mean(0).logit(1e-4).requires_grad_()
        optimizer = torch.optim.Adam([probes], 3e-3)
        optimizer.add_param_group({"params": [slope, intercept], "lr": 0.05})
        steps = max(100, _PASSES * len(inputs) // _PHOTOS_A_STEP)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        draws = torch.randint(len(inputs), (steps, _PHOTOS_A_STEP), generator=torch.manual_seed(0))
        for some in draws:
            logits = slope * (beliefs[some] - usual) + intercept + inputs[some] @ probes.T
            loss = binary_cross_entropy_with_logits(
                logits, labels[some], weights[some], reduction="sum"
            )
            optimizer.zero_grad()
            (loss / len(some) + _DECAY * probes.square().sum() / len(inputs)).backward()
            optimizer.step()
            schedule.step()
        probes = (probes.detach() / deviation).half().float()  # as stored, for the intercept's sake
        intercept = intercept - slope * usual - probes @ mean
        own = {
            "slope": tagger.slope.index_copy(0, probed, slope.detach()),
            "intercept": tagger.intercept.index_copy(0, probed, intercept.detach()),
            "probes": probes,
            "probed": probed,
        }
        return Tagger(tagger.names, tagger.tensors() | own)
