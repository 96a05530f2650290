"""Fit the classifier of words, and how far the search follows it.

Shapes: P photos, A views of each, C feature width, T words of held-out captions, V vocabulary.
"""

from collections.abc import Sequence

import torch
from sklearn.linear_model import Ridge
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from swincap.decoders.word_classifier import WordClassifier
from swincap.text.vocabulary import END
from training.data.samples import Sample

_RIDGE = 0.075  # for each view of a photo
_DECODER_ALONE = 1.0, 0.0, 0.0, 0.0
_CAUTION = 0.5  # the pull toward that blend, which matters only with a handful of captions


def fit_classifier(pooled: Tensor, samples: Sequence[Sample]) -> WordClassifier:
    """From (P, A, C) features. Until it is given a blend, it leaves the logits as they are."""
    words = sorted({END, *(word for _, targets in samples for t in targets for word in t.words)})
    truth, views = word_shares(samples, words), pooled.shape[1]
    weights = torch.tensor([max(t.weight for t in each.targets) for each in samples]).clamp(1e-3)
    centre = pooled.mean((0, 1))
    model = Ridge(_RIDGE * views).fit(
        normalize(pooled - centre, dim=-1).flatten(0, 1).double().numpy(),
        truth.repeat_interleave(views, 0).numpy(),
        weights.repeat_interleave(views).numpy(),
    )
    return WordClassifier(
        centre,
        torch.tensor(words),
        torch.from_numpy(model.coef_).float(),
        torch.from_numpy(model.intercept_).float(),
        truth.mean(0),
        torch.tensor(_DECODER_ALONE),
    )


def word_shares(samples: Sequence[Sample], words: Sequence[int]) -> Tensor:
    """(P, words): the share of each photo's captions that have each word. All of them end."""
    shares, places = torch.zeros(len(samples), len(words)), {w: i for i, w in enumerate(words)}
    for row, (_, targets) in enumerate(samples):
        for target in targets:
            columns = [places[word] for word in {END, *target.words} if word in places]
            shares[row, columns] += 1 / len(targets)
    return shares


def fit_blend(terms: Tensor, targets: Tensor) -> Tensor:
    """The weights of the (T, V, 4) terms under which the (T,) true words are likeliest.

    The terms come from models that never saw these photos, so the blend's probabilities are about
    as sure as it is right.
    """
    start = torch.tensor(_DECODER_ALONE)
    blend = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([blend], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = cross_entropy(terms @ blend, targets, reduction="sum")
        value = value + _CAUTION * (blend - start).square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return blend.detach()
