"""Judge a small set by models that each leave a fifth of it out, so that every photo can train."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.options import Options
from swincap.decoders.decoder import Decoder
from swincap.decoders.word_classifier import WordClassifier
from swincap.errors import ImageError
from swincap.model import caption_all
from swincap.text.vocabulary import PAD
from training.data.corpus import Example
from training.evaluation.adaptation import adapted
from training.evaluation.calibration import doubt_below, with_doubt_of_strange_pictures
from training.evaluation.captioning import score_examples
from training.evaluation.mistakes import is_exact, is_formulaic
from training.fitting.batches import Batches, pad_captions
from training.fitting.loop import Loop
from training.fitting.word_classifier import fit_blend
from training.runs.context import RunContext
from training.runs.initialisation import initialise
from training.runs.plan import Plan
from training.runs.word_study import WordStudy

_MOST_WORDS_A_FOLD = 400  # four weights need no more, and each word takes a row of the vocabulary
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CrossValidation:
    photos: list[Example]
    captions: list[str]  # each by the model that did not train on its photo
    confidences: list[float]
    classifier: WordClassifier | None  # fitted on every photo
    advice: list[str]

    def applied_to(self, bundle: Bundle) -> Bundle:
        """Its scores are stored under both names of held-out photos, since they serve as both."""
        language = bundle.manifest.language
        scores = score_examples(self.captions, self.photos, language)
        wrong = None
        if self.classifier:
            pairs = zip(self.captions, self.photos, strict=True)
            wrong = 1 - sum(is_exact(*pair, language) for pair in pairs) / len(self.photos)
        return replace(bundle, word_classifier=self.classifier).with_manifest(
            scores={"dev": scores, "test": scores},
            low_confidence_below=doubt_below(self.confidences, wrong),
        )


def cross_validate(plan: Plan, out: Path, context: RunContext) -> CrossValidation:
    decoders = []
    for number, groups in enumerate(plan.folds, 1):
        _log.info("Cross-validation: training model %d of %d.", number, len(plan.folds))
        decoders.append(_train(_without(plan, groups), context))
    classifiers: list[WordClassifier | None] = [None] * len(decoders)
    whole, advice = None, []
    if is_formulaic(plan.corpus.examples, plan.language):
        study = WordStudy(plan, plan.encoder, context, plan.recipe.views)
        fitted = [study.classifier(without=groups) for groups in plan.folds]
        folds = zip(plan.folds, decoders, fitted, strict=True)
        terms, targets = zip(*(_held_out_terms(study, *fold) for fold in folds), strict=True)
        blend = fit_blend(torch.cat(terms), torch.cat(targets))
        classifiers = [replace(each, blend=blend) for each in fitted]
        whole, advice = replace(study.classifier(), blend=blend), study.advice()
    photos, captions, confidences = [], [], []
    for groups, decoder, classifier in zip(plan.folds, decoders, classifiers, strict=True):
        bundle = replace(plan.bundle(out, decoder), word_classifier=classifier)
        model = context.model_of(_as_served(bundle, _without(plan, groups), context))
        tested = [e for e in plan.corpus.examples if e.group in groups and e.references]
        paths = [each.path for each in tested]
        results = caption_all(model, paths, Options(attention=False), len(paths))
        for example, result in zip(tested, results, strict=True):
            if isinstance(result, ImageError):
                raise type(result)(f"{example.path}: {result}")
            photos.append(example)
            captions.append(result.caption)
            confidences.append(result.confidence)
    return CrossValidation(photos, captions, confidences, whole, advice)


def _without(plan: Plan, groups: set[str]) -> Plan:
    examples = [each for each in plan.corpus.examples if each.group not in groups]
    samples = [each for each in plan.samples if each.example.group not in groups]
    return replace(plan, corpus=replace(plan.corpus, examples=examples), samples=samples)


def _train(plan: Plan, context: RunContext) -> Decoder:
    network, inputs = initialise(plan, context.open_encoder(plan.encoder), context)
    batches = Batches(plan.samples, inputs, plan.recipe, context.processes)
    Loop(network, batches, plan.recipe, context.processes, None).run(lambda: None)
    return network.decoder.cpu()


def _as_served(bundle: Bundle, plan: Plan, context: RunContext) -> Bundle:
    """A photo that would be left to the base counts as the mistake that it would be."""
    inspector = context.inspector_of(bundle)
    if plan.base:
        bundle = adapted(bundle, plan.base, plan.corpus, plan.recipe, inspector)
    if plan.recipe.calibrate:
        bundle = with_doubt_of_strange_pictures(bundle, plan.corpus.examples, inspector)
    return bundle


@torch.no_grad()
def _held_out_terms(
    study: WordStudy, groups: set[str], decoder: Decoder, classifier: WordClassifier
) -> tuple[Tensor, Tensor]:
    """At each word of a fold's captions: the logits beside the classifier's terms, and the word."""
    terms, truths = [torch.empty(0, decoder.vocabulary_size, 4)], [torch.empty(0).long()]
    for row in study.rows_of(groups):
        example, captions = study.samples[row]
        words, targets = pad_captions([[captions[0].words]])
        logits, _ = decoder(decoder.memory_of(study.cache.read([example.path])), words)
        own = classifier.terms(study.pooled[row, 0], decoder.vocabulary_size)
        terms.append(torch.cat([logits[..., None], own.expand(len(logits), -1, -1)], -1))
        truths.append(targets[words != PAD])
        if sum(map(len, truths)) >= _MOST_WORDS_A_FOLD:
            break
    return torch.cat(terms), torch.cat(truths)
