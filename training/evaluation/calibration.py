"""Fit a model's confidence estimator, and the threshold below which a caption is doubtful."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, RidgeCV
from torch import Tensor
from torch.nn.functional import normalize

from swincap.bundles.bundle import Bundle
from swincap.captions.confidence import ConfidenceEstimator
from swincap.search.backtracking import Hypothesis
from training.data.corpus import Corpus, Example
from training.data.non_photos import non_photo
from training.evaluation.inspection import Inspector
from training.evaluation.scoring import cider_of_each

FEWEST_DEV_PHOTOS = 100
_MOST_PHOTOS = 8000, 2000  # of the train and dev splits
_NON_PHOTOS = 240
_PROTOTYPES = 256
_DOUBTED = 0.1  # the share of dev photos that falls below the threshold
_STRANGE = 0.01  # the share of dev photos whose unfamiliarity halves trust
_MOST_DOUBTED, _SURE = 0.5, 0.8  # a caption with that chance of being right is never doubted
_FEWEST_PHOTOS = 10
_FAR = 1.15  # times the distance from its neighbours of an unusual training photo
_ALIKE = 0.7  # a cosine that is always familiar, so that near copies do not narrow the range
_CERTAIN = 20.0  # as a logit


def calibrate(bundle: Bundle, corpus: Corpus, inspector: Inspector) -> Bundle:
    """With too small a dev split to rank captions on, it only learns to doubt strange pictures."""
    train, dev = (
        each[:: len(each) // most + 1]
        for each, most in zip(map(corpus.part, ("train", "dev")), _MOST_PHOTOS, strict=True)
    )
    if len(dev) < FEWEST_DEV_PHOTOS or not train:
        return with_doubt_of_strange_pictures(bundle, train, inspector)
    seen = inspector.pooled(each.path for each in train)
    return with_ranked_confidence(bundle, seen, dev, inspector)


def with_ranked_confidence(
    bundle: Bundle,
    train: Tensor,
    dev: Sequence[Example],
    inspector: Inspector,
    doubted: float = _DOUBTED,
) -> Bundle:
    """A caption's likely rank by CIDEr among the dev photos'. `train` is pooled features."""
    paths, language = [each.path for each in dev], bundle.manifest.language
    hypotheses, unseen = inspector.search(paths), inspector.pooled(paths)
    captions = [*map(inspector.generator.text_of, hypotheses)]
    analyses = map(inspector.analyse, unseen.to(inspector.device))
    estimator, confidences = fit_estimator(
        train,
        pooled_non_photos(inspector),
        unseen,
        hypotheses,
        ranks_of(cider_of_each(captions, [each.references for each in dev], language)),
        len(bundle.vocabulary),
        [*map(inspector.generator.support, analyses, hypotheses)],
    )
    threshold = round(float(confidences.quantile(doubted)), 3)
    return replace(bundle, estimator=estimator).with_manifest(low_confidence_below=threshold)


def with_doubt_of_strange_pictures(
    bundle: Bundle, train: Sequence[Example], inspector: Inspector
) -> Bundle:
    """Unless it has an estimator already, it gets one that knows only its training photos.

    The features are not centred: around the mean of a narrow set, its own photos point in every
    direction, and a strange picture is about as near to one of them as they are to each other.
    """
    if bundle.estimator or len(train) < _FEWEST_PHOTOS:
        return bundle
    seen = normalize(inspector.pooled(each.path for each in train)[:, 0])
    distance = 1 - (seen @ seen.T).fill_diagonal_(0).amax(-1).quantile(2 * _STRANGE)
    limit = (1 - _FAR * distance).clamp(max=_ALIKE)
    centre = torch.zeros(seen.shape[-1])
    estimator = ConfidenceEstimator(
        centre,
        prototypes=cluster(seen),
        rank_weights=torch.empty(0),
        photo_weights=torch.cat([centre, torch.tensor([_CERTAIN])]),
        novelty=torch.stack([limit, (1 - limit) / 25]),
    )
    return replace(bundle, estimator=estimator)


def doubt_below(confidences: Sequence[float], share_wrong: float | None) -> float:
    """A threshold that flags about as many held-out photos as were wrong, if that is known."""
    share = _DOUBTED if share_wrong is None else min(max(share_wrong, _DOUBTED), _MOST_DOUBTED)
    threshold = float(torch.tensor(confidences).quantile(share))
    return round(min(max(threshold, 0.05), _SURE), 3)


def ranks_of(values: Sequence[float]) -> Tensor:
    """From 0 to 1. Equals share a rank."""
    scores = torch.tensor(values)
    below, level = (scores[:, None] > scores).sum(1), (scores[:, None] >= scores).sum(1)
    return (below + level) / (2 * len(scores))


def pooled_non_photos(inspector: Inspector) -> Tensor:
    return inspector.pooled(map(non_photo, range(_NON_PHOTOS)))


def fit_trust(train: Tensor, non_photos: Tensor) -> ConfidenceEstimator:
    """One that tells a photo from other pictures, and doubts none for being unfamiliar."""
    unset = torch.empty(0)
    estimator = ConfidenceEstimator(train.mean((0, 1)), unset, unset, unset, unset)
    seen = estimator.embeddings(train)
    return replace(
        estimator,
        prototypes=cluster(seen),
        photo_weights=_separate(seen, estimator.embeddings(non_photos)),
        novelty=torch.tensor([-1.0, 1 / _CERTAIN]),
    )


def fit_estimator(
    train: Tensor,
    non_photos: Tensor,
    dev: Tensor,
    hypotheses: Sequence[Hypothesis],
    targets: Tensor,
    vocabulary_size: int,
    supports: Sequence[Sequence[float]],
) -> tuple[ConfidenceEstimator, Tensor]:
    """From features (photos, cells, C), and the dev photos' sentences with their worth, 0 to 1.

    Also gives each dev photo's confidence, by weights fitted without it.
    """
    estimator = fit_trust(train, non_photos)
    unseen = estimator.embeddings(dev)
    familiarity = estimator.familiarity(unseen)
    novelty = torch.stack([familiarity.quantile(_STRANGE), familiarity.std().clamp(min=1e-3) / 8])
    predictors = [
        estimator.predictors(embedding, hypothesis, vocabulary_size, support)
        for embedding, hypothesis, support in zip(unseen, hypotheses, supports, strict=True)
    ]
    weights, held_out = _ridge(torch.stack(predictors), targets, unseen.shape[1], vocabulary_size)
    estimator = replace(estimator, novelty=novelty, rank_weights=weights)
    return estimator, held_out.clamp(0.01, 1) * estimator.trust(unseen)


def cluster(embeddings: Tensor) -> Tensor:
    count = min(_PROTOTYPES, len(embeddings.unique(dim=0)))
    centres = KMeans(count, max_iter=10, random_state=0).fit(embeddings.numpy()).cluster_centers_
    return normalize(torch.from_numpy(centres))


def _separate(photos: Tensor, others: Tensor) -> Tensor:
    """Weights and then the bias of a logistic regression, in which the two sides weigh the same."""
    inputs, labels = torch.cat([photos, others]), [1] * len(photos) + [0] * len(others)
    model = LogisticRegression(C=1e4 / len(inputs), class_weight="balanced", max_iter=1000)
    model.fit(inputs.numpy(), labels)
    return torch.tensor([*model.coef_[0], *model.intercept_]).float()


def _ridge(predictors: Tensor, targets: Tensor, *widths: int) -> tuple[Tensor, Tensor]:
    """Weights, and each row's prediction by the weights fitted without it.

    The first columns are barely restrained. Each later group, of these widths, gets the prior
    variance under which rows left out are predicted best.
    """
    sizes = torch.tensor([predictors.shape[1] - sum(widths), *widths])
    used, fits = predictors.any(0), []  # most words are in no dev caption
    for variances in itertools.product([10.0], *[(0.0, 0.03, 0.1, 0.3)] * len(widths)):
        scales = torch.tensor(variances).sqrt().repeat_interleave(sizes) * used
        model = RidgeCV(
            [1.0], fit_intercept=False, scoring="neg_mean_squared_error", store_cv_results=True
        )
        model.fit((predictors * scales)[:, scales > 0].double().numpy(), targets.double().numpy())
        scales[scales > 0] *= torch.from_numpy(model.coef_).float()
        fits.append((model.best_score_, scales, torch.from_numpy(model.cv_results_[:, 0]).float()))
    return max(fits, key=lambda fit: fit[0])[1:]
