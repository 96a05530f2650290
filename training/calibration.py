"""Fit a model's judge, and the threshold below which its captions are marked as doubtful."""

import copy
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from swincap.bundle import Bundle
from swincap.confidence import Judge
from swincap.encoders import open_encoder
from swincap.hardware import usable_cores
from swincap.images import ImageSource, read_photo
from swincap.model import Model
from swincap.parallel import map_chunks
from swincap.result import Options
from swincap.search import Sentence
from swincap.text import compose
from training.corpus import Corpus
from training.feature_cache import FeatureCache, read_features
from training.non_photos import non_photo
from training.scoring import cider_of_each

FEWEST_DEV_PHOTOS = 100
_MOST_PHOTOS = 8000, 2000  # of the train and dev splits
_NON_PHOTOS = 240
_PROTOTYPES = 256
_DOUBTED = 0.1  # the share of dev photos that falls below the threshold
_STRANGE = 0.01  # the share of dev photos whose unfamiliarity halves trust
_log = logging.getLogger(__name__)


def calibrate(bundle: Bundle, corpus: Corpus, device: torch.device, cache: Path) -> Bundle:
    """The bundle as it was, if the dev split is too small to fit anything on."""
    train, dev = (
        each[:: len(each) // most + 1]
        for each, most in zip(map(corpus.part, ("train", "dev")), _MOST_PHOTOS, strict=True)
    )
    if len(dev) < FEWEST_DEV_PHOTOS or not train:
        _log.info("Confidence is not fitted: that takes %d dev photos.", FEWEST_DEV_PHOTOS)
        return bundle
    model = Model(copy.deepcopy(bundle), open_encoder(bundle.encoder, device, cache))
    store = FeatureCache(model.encoder, cache)

    def encode(sources: Sequence[ImageSource]) -> Tensor:
        return read_features(store.add([read_photo(s, model.image_size).pixels for s in sources]))

    def means(sources: Iterator[ImageSource]) -> Tensor:
        rows = map_chunks(lambda chunk: encode(chunk).mean(1, True), sources, 16, usable_cores())
        return torch.stack(list(rows))

    def describe(chunk: list[Path]) -> list[Sentence]:
        return [f.sentences[0] for f in model.search(encode(chunk).to(device), Options())]

    sentences = list(map_chunks(describe, [each.path for each in dev], 16, usable_cores()))
    captions = [compose(bundle.vocabulary.decode(each.words))[0] for each in sentences]
    judge, threshold = fit_judge(
        means(each.path for each in train),
        means(map(non_photo, range(_NON_PHOTOS))),
        means(each.path for each in dev),
        sentences,
        torch.tensor(
            cider_of_each(captions, [e.references for e in dev], bundle.manifest.language)
        ),
        len(bundle.vocabulary),
    )
    return replace(bundle, judge=judge).with_manifest(low_confidence_below=threshold)


def fit_judge(
    train: Tensor,
    non_photos: Tensor,
    dev: Tensor,
    sentences: Sequence[Sentence],
    scores: Tensor,
    vocabulary_size: int,
) -> tuple[Judge, float]:
    """From features (photos, cells, C), and the dev photos' sentences with their CIDEr."""
    unset = torch.empty(0)
    judge = Judge(train.mean((0, 1)), unset, unset, unset, unset)
    seen, unseen = judge.outlooks(train), judge.outlooks(dev)
    judge = replace(
        judge,
        prototypes=_cluster(seen, min(_PROTOTYPES, len(seen))),
        photo_weights=_separate(seen, judge.outlooks(non_photos)),
    )
    familiarity = judge.familiarity(unseen)
    strange = torch.stack([familiarity.quantile(_STRANGE), familiarity.std().clamp(min=1e-3) / 8])
    clues = [judge.clues(*each, vocabulary_size) for each in zip(unseen, sentences, strict=True)]
    ranks = ((scores[:, None] > scores).sum(1) + (scores[:, None] >= scores).sum(1)) / (
        2 * len(scores)
    )
    weights, held_out = _ridge(torch.stack(clues), ranks, seen.shape[1], vocabulary_size)
    judge = replace(judge, strange=strange, rank_weights=weights)
    confidence = held_out.clamp(0.01, 1) * judge.trust(unseen)
    return judge, round(float(confidence.quantile(_DOUBTED)), 3)


def _cluster(outlooks: Tensor, count: int) -> Tensor:
    """k-means on the sphere."""
    centres = outlooks[torch.linspace(0, len(outlooks) - 1, count).long()]
    for _ in range(10):
        nearest = (outlooks @ centres.T).argmax(1)
        centres = torch.nn.functional.normalize(
            (1e-3 * centres).index_add(0, nearest, outlooks), dim=1
        )
    return centres


def _separate(photos: Tensor, others: Tensor) -> Tensor:
    """Logistic regression, in which the two sides weigh the same."""
    weights = torch.zeros(photos.shape[1] + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        yes, no = (side @ weights[:-1] + weights[-1] for side in (photos, others))
        errors = torch.nn.functional.softplus(-yes).mean() + torch.nn.functional.softplus(no).mean()
        (total := errors + 1e-4 * weights[:-1].square().sum()).backward()
        return total

    optimizer.step(loss)
    return weights.detach()


def _ridge(clues: Tensor, targets: Tensor, *widths: int) -> tuple[Tensor, Tensor]:
    """Weights, and each row's prediction by the weights fitted without it.

    The first columns are barely restrained. Each later group, of these widths, gets the restraint
    under which rows left out are predicted best.
    """
    sizes = [clues.shape[1] - sum(widths), *widths]
    clues, targets = clues.double(), targets.double()
    kernels = [group @ group.T for group in clues.split(sizes, 1)]
    fits = []
    for freedoms in itertools.product([10.0], *[(0.0, 0.03, 0.1, 0.3)] * len(widths)):
        mixed = sum((f * k for f, k in zip(freedoms, kernels, strict=True)), torch.eye(len(clues)))
        inverse = torch.linalg.inv(mixed)
        duals = inverse @ targets
        scales = torch.tensor(freedoms).repeat_interleave(torch.tensor(sizes))
        fits.append((duals / inverse.diagonal(), scales * (duals @ clues)))
    errors, weights = min(fits, key=lambda fit: float(fit[0].square().sum()))
    return weights.float(), (targets - errors).float()
