"""Fit an English model's chance that a word is false, on judged captions of unseen photos."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from swincap.analysis.analyser import Analysis
from swincap.analysis.mentions import Mentions
from swincap.bundles.bundle import Bundle
from swincap.captions.confidence import WordErrors
from swincap.models.attention.reranking import Findings, Floats, WordPredictors
from swincap.search.backtracking import Hypothesis
from swincap.text.languages.english import English
from swincap.text.tokens import tokenize
from swincap.text.vocabulary import PAD, UNKNOWN
from training.evaluation.calibration import fit_trust, pooled_non_photos
from training.evaluation.inspection import Inspector
from training.fitting.batches import pad_captions

_BIAS_DEVIATION = 0.7  # of the prior on each word's own bias, in log-odds


def with_judged_confidence(
    bundle: Bundle,
    train: Tensor,
    data: Path,
    judgements: Sequence[Mapping[str, str]],
    inspector: Inspector,
    error_cost: float,
) -> Bundle:
    """`train` is pooled features. The judged captions may be those of an earlier build.

    This model reads each one, and gives its words the probabilities that it would have written them
    with. The words after the first false one are left out.
    """
    tagger = inspector.analyse.tagger
    assert tagger
    estimator = fit_trust(train, pooled_non_photos(inspector))
    predictors_of = WordPredictors(Mentions(tagger.names), bundle.vocabulary, English())
    by_photo, rows, words, is_false = defaultdict(list), [], list[int](), list[bool]()
    for row in judgements:
        by_photo[row["file"]].append(row)
    for file, own in by_photo.items():
        analysis = inspector.analyse(inspector.features([data / file])[0])
        findings = Findings.of(analysis, estimator)
        captions = [_ids_of(bundle, row["caption"]) for row in own]
        for row, hypothesis in zip(own, _read(bundle, captions, analysis), strict=True):
            if UNKNOWN in hypothesis.words:
                continue
            false = _ids_of(bundle, row["false"])
            flags = [word in false for word in hypothesis.words]
            count = flags.index(True) + 1 if any(flags) else len(flags)
            predictors, _ = predictors_of(hypothesis, findings)
            rows.append(predictors[:count])
            words += hypothesis.words[:count]
            is_false += flags[:count]
    weights, bias = fit_word_errors(np.concatenate(rows), words, is_false, len(bundle.vocabulary))
    estimator = replace(estimator, word_errors=WordErrors(weights, bias, error_cost))
    return replace(bundle, estimator=estimator)


def fit_word_errors(
    predictors: Floats, words: Sequence[int], is_false: Sequence[bool], vocabulary_size: int
) -> tuple[Floats, Floats]:
    """The predictors' weights, and each word's bias."""
    one_hot = sparse.eye_array(vocabulary_size, format="csr")[words] * _BIAS_DEVIATION
    model = LogisticRegression(fit_intercept=False, solver="newton-cg")
    model.fit(sparse.hstack([predictors, one_hot]), is_false)
    weights, bias = np.split(model.coef_[0].astype(np.float32), [predictors.shape[1]])
    return weights, bias * _BIAS_DEVIATION


def _ids_of(bundle: Bundle, text: str) -> list[int]:
    words = tokenize(text, "en", keep_numbers=False)
    return bundle.vocabulary.encode(English().fold_articles(words))


@torch.inference_mode()
def _read(bundle: Bundle, captions: list[list[int]], analysis: Analysis) -> Iterator[Hypothesis]:
    decoder, (words, targets) = bundle.decoders[0].eval(), pad_captions([captions])
    memory = decoder.memory_of(analysis.features[None].cpu(), analysis.tags[None].cpu())
    chances = decoder(memory, words)[0].softmax(-1).gather(1, targets[words != PAD][:, None])[:, 0]
    for ids, own in zip(captions, chances.split([len(e) + 1 for e in captions]), strict=True):
        yield Hypothesis(ids, own[:-1].tolist())
