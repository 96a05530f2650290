"""The classifier of words on parts of a small set, and what that says would help.

It is fitted in milliseconds, so it can be tried with fewer photos and on another encoder.
"""

import logging
from collections.abc import Collection, Sequence

import numpy as np
import torch

from swincap.bundles.reading import read_bundle
from swincap.bundles.store import list_models
from swincap.decoders.word_classifier import WordClassifier
from swincap.encoders.weights import locate
from swincap.errors import ModelError
from swincap.features import pool
from swincap.specs import EncoderSpec
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from training.data.corpus import Example
from training.data.samples import Sample
from training.evaluation.verdict import Values, interval
from training.features.augmentation import View
from training.features.cache import FeatureCache
from training.fitting.word_classifier import fit_classifier, word_shares
from training.runs.context import RunContext
from training.runs.plan import Plan

_LARGE = "en-large"
_CLEAR_GAIN = 0.03  # in the share of words found
_NEARLY_ALL = 0.95
_log = logging.getLogger(__name__)


class WordStudy:
    def __init__(self, plan: Plan, encoder: EncoderSpec, context: RunContext, crops: int) -> None:
        self._plan, self._context = plan, context
        size = encoder.preprocessing.size
        self.cache = FeatureCache(context.open_encoder(encoder), size, context.cache)
        self.samples = [
            Sample(example, own)
            for example, targets in plan.samples
            if (own := [each for each in targets if each.style == 0])
        ] or plan.samples
        views = [View(number, plan.recipe.flip, crop=True) for number in range(1 + crops)]

        def encode(chunk: list[Example]) -> torch.Tensor:
            paths = [each.path for each in chunk]
            return torch.stack([pool(self.cache.read(paths, view)) for view in views], 1)

        examples, batch = [each.example for each in self.samples], self.cache.encoder.batch_size
        # (photos, views, C), where the first view is the photo itself
        self.pooled = torch.stack([*map_chunks(encode, examples, batch, usable_cores())])

    def rows_of(self, groups: Collection[str]) -> list[int]:
        return [row for row, each in enumerate(self.samples) if each.example.group in groups]

    def classifier(self, without: Collection[str] = ()) -> WordClassifier:
        return self._fit(self._rows_outside(without))

    def advice(self) -> list[str]:
        found = self.words_found()
        if not len(found):
            return []
        half = (self.words_found(slice(0, None, 2)) + self.words_found(slice(1, None, 2))) / 2
        curve = (
            f"of the words that vary, {half.mean():.0%} are recognised after half of the photos, "
            f"and {found.mean():.0%} after all of them."
        )
        if found.mean() >= _NEARLY_ALL:
            return [f"More corrections have little left to add: {curve}"]
        if (found - half).mean() >= _CLEAR_GAIN:
            return [f"More corrections should help: {curve}", *self._on_the_large_model(found)]
        return [
            f"More corrections alone may not help: {curve} Check that like photos have like words.",
            *self._on_the_large_model(found),
        ]

    def words_found(self, part: slice = slice(None)) -> Values:
        """For each held-out photo, the share of its words that the classifier ranks highest.

        Words that every caption has are left out. `part` is of the photos that it is fitted on.
        """
        words = self.classifier().words
        truth = word_shares(self.samples, words.tolist()) >= 0.5
        varies, shares = ~truth.all(0), []
        for groups in self._plan.folds:
            rows = self._rows_outside(groups)
            classifier = self._fit(rows[part] or rows)
            for row in self.rows_of(groups):
                scores = torch.full((len(words),), -1.0)
                places = torch.searchsorted(words, classifier.words)
                scores[places] = classifier.scores(self.pooled[row, 0])
                if count := int((own := truth[row, varies]).sum()):
                    shares.append(float(own[scores[varies].topk(count).indices].float().mean()))
        return np.array(shares)

    def _on_the_large_model(self, found: Values) -> list[str]:
        """Its encoder is tried only if it is on this machine, since it is a large download."""
        plan, folder = self._plan, list_models().get(_LARGE)
        if not folder:
            return []
        encoder = read_bundle(folder).encoder
        if encoder.sha256 == plan.encoder.sha256:
            return []
        if plan.base and plan.language.partition("-")[0] == "en":
            remedy = f"--init {_LARGE}"
        else:
            remedy = "--encoder siglip, with no --init"
        try:
            locate(encoder, offline=True)
        except ModelError:
            return [
                f"The encoder of {_LARGE} is not downloaded, so it was not tried. It is often "
                f"better at labels and brands. To use it, give {remedy}."
            ]
        _log.info("Trying the encoder of %s on these photos.", _LARGE)
        large = WordStudy(plan, encoder, self._context, crops=0).words_found()
        both = f"it recognises {large.mean():.0%} of those words, against {found.mean():.0%}."
        if (large - found).mean() >= _CLEAR_GAIN and interval(large - found)[0] > 0:
            return [f"{_LARGE} should do clearly better: {both} Train again with {remedy}."]
        return [f"{_LARGE} is not clearly better here: {both}"]

    def _rows_outside(self, groups: Collection[str]) -> list[int]:
        return [row for row, each in enumerate(self.samples) if each.example.group not in groups]

    def _fit(self, rows: Sequence[int]) -> WordClassifier:
        return fit_classifier(self.pooled[list(rows)], [self.samples[row] for row in rows])
