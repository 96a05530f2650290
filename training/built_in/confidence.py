"""Fit a built-in model's confidence, in English as the chance that a caption is true."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.confidence import ConfidenceEstimator
from swincap.search.backtracking import Hypothesis
from swincap.text.languages.english import English
from swincap.text.tokens import tokenize
from training.data.corpus import Example
from training.evaluation.calibration import estimator_for, ranks_of
from training.evaluation.inspection import Inspector
from training.evaluation.scoring import cider_of_each
from training.fitting.batches import pad_captions

_DOUBTED = 0.2  # of the dev photos, where the settings give no threshold
_LEAST_FAMILIAR = -1.0  # a cosine, which no picture falls below


def with_judged_confidence(
    bundle: Bundle,
    train: Tensor,
    data: Path,
    judgements: Sequence[Mapping[str, str]],
    inspector: Inspector,
) -> Bundle:
    """`train` is pooled features. The judged captions may be those of an earlier build.

    This model reads each one, and gives its words the probabilities that it would have written them
    with. How unfamiliar a photo is counts for what the judgements show, and for no more.
    """
    paths = [data / row["file"] for row in judgements]
    features = (inspector.features([path]).cpu() for path in paths)
    read = [
        _read(bundle, row["caption"], each) for row, each in zip(judgements, features, strict=True)
    ]
    truth = torch.tensor([row["true"] == "1" for row in judgements]).float()
    estimator, confidences = estimator_for(bundle, inspector, train, paths, read, truth)
    novelty = torch.tensor([_LEAST_FAMILIAR, float(estimator.novelty[1])])
    return _with(bundle, replace(estimator, novelty=novelty), confidences)


def with_ranked_confidence(
    bundle: Bundle, train: Tensor, dev: Sequence[Example], inspector: Inspector
) -> Bundle:
    """As the trainer fits it: a caption's likely rank by CIDEr among those of the dev photos."""
    paths, language = [each.path for each in dev], bundle.manifest.language
    hypotheses = inspector.search(paths)
    captions = [*map(inspector.generator.text_of, hypotheses)]
    ranks = ranks_of(cider_of_each(captions, [each.references for each in dev], language))
    return _with(bundle, *estimator_for(bundle, inspector, train, paths, hypotheses, ranks))


def _with(bundle: Bundle, estimator: ConfidenceEstimator, confidences: Tensor) -> Bundle:
    threshold = round(float(confidences.quantile(_DOUBTED)), 3)
    return replace(bundle, estimator=estimator).with_manifest(low_confidence_below=threshold)


@torch.inference_mode()
def _read(bundle: Bundle, caption: str, features: Tensor) -> Hypothesis:
    decoder = bundle.decoders[0].eval()
    ids = bundle.vocabulary.encode(
        English().fold_articles(tokenize(caption, "en", keep_numbers=False))
    )
    words, targets = pad_captions([[ids]])
    logits, _ = decoder(decoder.memory_of(features), words)
    return Hypothesis(ids, logits.softmax(-1).gather(1, targets[0].T)[:-1, 0].tolist())
