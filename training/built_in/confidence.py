"""Fit a built-in model's confidence on everyday pictures, and not on its own kind alone."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from swincap.bundles.bundle import Bundle
from training.built_in.photos import Subject
from training.data.corpus import Corpus
from training.evaluation.calibration import estimator_for, ranks_of
from training.evaluation.inspection import Inspector
from training.evaluation.scoring import cider_of_each

# The threshold flags the least of these shares of the subjects' dev photos that leaves the rest
# right this often.
_DOUBTED, _RIGHT = (0.1, 0.15, 0.2, 0.25, 0.3), 0.86


def with_everyday_confidence(
    bundle: Bundle, corpus: Corpus, subjects: Sequence[Subject], inspector: Inspector
) -> Bundle:
    """A caption is worth 1 if it names its subject, or has at least the median CIDEr."""
    dev = corpus.part("dev")
    paths = [each.path for each in subjects] + [each.path for each in dev]
    hypotheses = inspector.search(paths)
    captions = [*map(inspector.generator.text_of, hypotheses)]
    named = torch.tensor([s.is_named_in(text) for s, text in zip(subjects, captions, strict=False)])
    ranks = ranks_of(cider_of_each(captions[len(subjects) :], [e.references for e in dev], "en"))
    targets = torch.cat([named.float(), (2 * ranks).clamp(max=1)])
    train = [each.path for each in corpus.part("train")]
    estimator, confidences = estimator_for(bundle, inspector, train, paths, hypotheses, targets)
    own = confidences[: len(subjects)]
    cuts = [round(float(own.quantile(share)), 3) for share in _DOUBTED]
    threshold = next((cut for cut in cuts if named[own >= cut].float().mean() >= _RIGHT), cuts[-1])
    return replace(bundle, estimator=estimator).with_manifest(low_confidence_below=threshold)
