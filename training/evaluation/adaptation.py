"""What an adapted model keeps of the one it started from, with none of that one's photos at hand.

The prototypes in the first model's confidence estimator stand in for them.
"""

import logging
from dataclasses import replace

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from torch import Tensor
from torch.nn.functional import normalize

from swincap.analysis.domain import Domain
from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import MOST_BASES
from swincap.errors import InvalidOptionError
from swincap.text.languages import primary_subtag
from training.data.corpus import Corpus
from training.evaluation.calibration import cluster
from training.evaluation.inspection import Inspector
from training.recipe import Recipe

_MOST_PHOTOS = 2000
_FOLDS = 5
_LEFT_OUT = 0.02  # the share of the new kind's photos that may fall outside the domain
_SLACK = 0.8  # of the familiarity that those have
_FAMILIAR = 0.35  # is always enough, so that bursts of near copies do not narrow the domain
_log = logging.getLogger(__name__)


def can_keep(start: Bundle, recipe: Recipe, language: str) -> bool:
    if not recipe.keep_base or recipe.fine_tune:
        return False
    if primary_subtag(language) != primary_subtag(start.manifest.language):
        _log.info("%s writes another language, so it is not kept.", start.folder.name)
        return False
    if len(start.lineage) > MOST_BASES:
        raise InvalidOptionError(
            f"{start.folder} keeps {MOST_BASES} earlier models. Start from the first of them, "
            "with all of your caption files, or give --no-keep-base."
        )
    return True


def adapted(
    bundle: Bundle, start: Bundle, corpus: Corpus, recipe: Recipe, inspector: Inspector
) -> Bundle:
    """With a domain, the first model's doubt of strange pictures, and the base if it is kept.

    All three hold for the encoder as it was, so they are not for one that was fine-tuned.
    """
    if start.estimator:
        trust = replace(start.estimator, rank_weights=torch.empty(0), word_errors=None)
        bundle = replace(bundle, estimator=trust)
    base = start if recipe.keep_base else start.base if recipe.self_critical else None
    if recipe.self_critical and start.domain:
        return replace(bundle, base=base, domain=start.domain)
    if not (base or start.estimator):
        return bundle
    photos = corpus.part("train") + corpus.part("dev")
    sample = photos[:: len(photos) // _MOST_PHOTOS + 1]
    pooled = inspector.pooled(each.path for each in sample)[:, 0]
    centre, known = _known_to(start, pooled.shape[-1])
    return replace(bundle, base=base, domain=fit_domain(normalize(pooled - centre), centre, known))


def share_taken(bundle: Bundle) -> float | None:
    """Of the kinds of photo that its base knew, those in its domain. None if it cannot be told."""
    if not (bundle.base and bundle.domain):
        return None
    _, known = _known_to(bundle.base, len(bundle.domain.centre))
    return float(bundle.domain.contains(known).float().mean()) if len(known) else None


def fit_domain(own: Tensor, centre: Tensor, known: Tensor) -> Domain:
    """From the embeddings of the new photos, and of those `known` before, if there are any."""
    nearest = (own @ own.T).fill_diagonal_(0).amax(-1).quantile(_LEFT_OUT)
    if not len(known):  # with no centre every cosine is high, so go by the distance from 1
        return Domain(centre, cluster(own), 1 - 2 * (1 - nearest), torch.zeros(len(centre) + 1))
    inputs, labels = torch.cat([own, known]).numpy(), [1] * len(own) + [0] * len(known)
    model, shift = LogisticRegression(C=10, class_weight="balanced", max_iter=1000), 0.0
    if min(len(own), len(known)) >= 2 * _FOLDS:
        held_out = cross_val_predict(model, inputs, labels, cv=_FOLDS, method="decision_function")
        shift = min(0.0, float(torch.from_numpy(held_out[: len(own)]).quantile(_LEFT_OUT)))
    model.fit(inputs, labels)
    weights = torch.tensor([*model.coef_[0], model.intercept_[0] - shift]).float()
    return Domain(centre, cluster(own), (_SLACK * nearest).clamp(max=_FAMILIAR), weights)


def _known_to(start: Bundle, width: int) -> tuple[Tensor, Tensor]:
    """The centre of the first model's photos, and embeddings of what it and later ones knew."""
    models = start.lineage
    estimator = models[-1].estimator
    if not (estimator and estimator.centre.any()):  # one from few photos has no centre
        return torch.zeros(width), torch.empty(0, width)
    domains = [
        e.domain for e in models if e.domain and torch.equal(e.domain.centre, estimator.centre)
    ]
    return estimator.centre, torch.cat(
        [estimator.prototypes, *(each.prototypes for each in domains)]
    )
