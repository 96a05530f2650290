"""Writes sentences with one model's decoders: it searches, and gives each result a confidence."""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from swincap.analysis.analyser import Analysis
from swincap.analysis.tagger import Tagger
from swincap.bundles.bundle import Bundle
from swincap.captions.confidence import fluency
from swincap.captions.options import Options
from swincap.captions.sentences import Sentence
from swincap.decoders.steppers import Stepper, open_stepper
from swincap.decoders.word_classifier import AdjustedStepper, WordClassifier, no_adjustment
from swincap.encoders.encoder import Encoder
from swincap.errors import InvalidOptionError
from swincap.models.attention.grounding import Grounding
from swincap.models.attention.penalties import HallucinationPenalty, search_rules
from swincap.models.attention.reranking import Findings, Reranker
from swincap.models.attention.stopping import Stopping, shortened
from swincap.search.alternatives import alternatives
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.search.beam import beam_search
from swincap.text.bans import Bans
from swincap.text.languages import language_of
from swincap.text.spelling import Speller
from swincap.text.tokens import Spans, compose


class Generator:
    """It knows nothing of the model that this one was adapted from, which has a generator too."""

    def __init__(self, bundle: Bundle, encoder: Encoder, tagger: Tagger | None, bans: Bans) -> None:
        """`tagger` is the bundle's own, on the encoder's device."""
        self._manifest = manifest = bundle.manifest
        self._vocabulary = vocabulary = bundle.vocabulary
        self._estimator, self._domain = bundle.estimator, bundle.domain
        self._classifier = bundle.word_classifier
        self._language, self._bans = language_of(manifest.language), bans
        self._punctuation, folded = {*vocabulary.punctuation}, manifest.tokenizer.fold_articles
        self._speller = bundle.spelling and Speller(bundle.spelling, self._language, folded)
        self._grounding = tagger and Grounding(tagger, vocabulary)
        self._shorteners: list[Grounding | Stopping] = []
        if self._grounding and manifest.search.trim_endings:
            self._shorteners.append(self._grounding)
        self._reranker = None
        if self._grounding:
            reading = self._grounding.mentions, vocabulary, self._language
            if least := manifest.search.stop_below:
                self._shorteners.append(Stopping(*reading, least))
            if errors := self._estimator and self._estimator.word_errors:
                self._reranker = Reranker(errors, *reading)
        self._penalty = None
        if tagger and manifest.search.caution:
            self._penalty = HallucinationPenalty(tagger, vocabulary, manifest.search.caution)
        int8 = manifest.encoder.cpu_precision == "int8"
        self._steppers = [
            open_stepper(decoder, encoder.device, encoder.backend, int8=int8)
            for decoder in bundle.decoders
        ]
        # Where the language's are not known, the words that end no caption are the nearest thing.
        function_words = self._language.function_words or manifest.dangling_words
        self._function_words = torch.zeros(len(vocabulary), device=encoder.device)
        self._function_words[[*vocabulary.encode(function_words), *self._punctuation]] = 1
        banned = bans.sequences(vocabulary, fold_articles=folded)
        if sum(len(ids) == 1 for ids in banned) == len(vocabulary.words) - len(self._punctuation):
            raise InvalidOptionError(f"The banned words are all that {bundle.folder.name} knows.")
        self._rules = search_rules(bundle, banned, encoder.device)

    def beam_size(self, options: Options) -> int:
        """Alternatives widen the beam."""
        return max(options.beam_size or self._manifest.search.beam_size, options.num_captions)

    @torch.inference_mode()
    def search(
        self, analyses: Sequence[Analysis], options: Options, penalties: Tensor | None = None
    ) -> list[SearchResult]:
        """`penalties` (photos, vocabulary) discourages words, as alternatives need."""
        defaults = self._manifest.search
        spec = defaults.model_copy(
            update={
                "beam_size": self.beam_size(options),
                "max_length": options.max_length or defaults.max_length,
            }
        )
        features = torch.stack([each.features for each in analyses])
        tags = torch.stack([each.tags for each in analyses])
        if self._penalty:
            unseen = self._penalty(tags)
            penalties = unseen if penalties is None else penalties + unseen
        found = beam_search(
            self._steppers_for(analyses),
            features,
            spec,
            self._rules,
            penalties,
            tags=tags,
            maps=options.attention,
            rerank=functools.partial(self._reranked, analyses) if self._reranker else None,
        )
        for shortener in self._shorteners:
            pairs = zip(found, tags.cpu(), strict=True)
            found = [shortened(*pair, shortener, self._is_banned) for pair in pairs]
        return found

    def sentences(self, analyses: Sequence[Analysis], options: Options) -> list[list[Sentence]]:
        """For each photo its caption, with maps if they are asked for, and then the others."""
        found = self.search(analyses, options)
        one = options.model_copy(update={"num_captions": 1, "attention": False})
        again = functools.partial(self.search, analyses, one)
        count = options.num_captions - 1
        others = alternatives(again, found, count, self._function_words, self._punctuation)
        return [
            [
                self._sentence(
                    analysis, result.hypotheses[0], self._maps(analysis, result, options)
                ),
                *(self._sentence(analysis, each, None) for each in rest),
            ]
            for analysis, result, rest in zip(analyses, found, others, strict=True)
        ]

    def text_of(self, hypothesis: Hypothesis) -> str:
        return self._compose(hypothesis)[0]

    def support(self, analysis: Analysis, hypothesis: Hypothesis) -> list[float]:
        """How well the photo's tags agree with a sentence, for the confidence estimator."""
        return self._grounding.support(analysis.tags, hypothesis.words) if self._grounding else []

    def _reranked(
        self, analyses: Sequence[Analysis], photo: int, hypotheses: list[Hypothesis]
    ) -> list[Hypothesis]:
        assert self._reranker and self._estimator
        return self._reranker(hypotheses, Findings.of(analyses[photo], self._estimator))

    def _classifier_for(self, analysis: Analysis) -> WordClassifier | None:
        """It knows nothing of photos outside an adapted model's domain."""
        return None if self._domain and self._domain not in analysis.domains else self._classifier

    def _steppers_for(self, analyses: Sequence[Analysis]) -> Sequence[Stepper]:
        if not self._classifier:
            return self._steppers
        size, adjustments = len(self._vocabulary), []
        for analysis in analyses:
            if classifier := self._classifier_for(analysis):
                adjustments.append(classifier.adjustment(analysis.features, size))
            else:
                adjustments.append(no_adjustment(size))
        return [AdjustedStepper(each, torch.stack(adjustments)) for each in self._steppers]

    def _is_banned(self, hypothesis: Hypothesis) -> bool:
        return self._bans.forbid(self.text_of(hypothesis))

    def _compose(self, hypothesis: Hypothesis) -> tuple[str, Spans]:
        tokens = self._vocabulary.decode(hypothesis.words)
        if self._speller:
            return self._speller.join(tokens)
        folded = self._manifest.tokenizer.fold_articles
        return compose(self._language.unfold_articles(tokens) if folded else tokens)

    def _maps(self, analysis: Analysis, result: SearchResult, options: Options) -> Tensor | None:
        if options.raw_attention:
            return result.attention
        if result.evidence is not None and self._grounding and self._manifest.decoder.tag_hints:
            return self._grounding.evidence(result.evidence, analysis, result.hypotheses[0].words)
        return result.evidence

    def _sentence(
        self, analysis: Analysis, hypothesis: Hypothesis, maps: Tensor | None
    ) -> Sentence:
        words = [i for i, token in enumerate(hypothesis.words) if token not in self._punctuation]
        probabilities = [hypothesis.probabilities[i] for i in words]
        confidence = self._confidence(analysis, hypothesis, probabilities)
        maps = None if maps is None else maps[words]
        return Sentence(*self._compose(hypothesis), probabilities, round(confidence, 4), maps)

    def _confidence(
        self, analysis: Analysis, hypothesis: Hypothesis, probabilities: list[float]
    ) -> float:
        familiar = self._domain in analysis.domains
        if self._domain and not familiar and analysis.kind not in (None, "photo"):
            return 0.0  # an adapted model that kept no base has no true words for such a picture
        estimator, trust = self._estimator, 1.0
        if estimator and len(estimator.rank_weights):
            support, size = self.support(analysis, hypothesis), len(self._vocabulary)
            return estimator(analysis.features, hypothesis, size, support, familiar=familiar)
        if estimator and not familiar:
            trust = float(estimator.trust(estimator.embeddings(analysis.features[None])))
        if estimator and self._reranker:
            return self._reranker.chance(hypothesis, Findings.of(analysis, estimator)) * trust
        if self._classifier_for(analysis):
            # Its probabilities were fitted on held-out photos, so their product is the chance that
            # every word is right.
            return math.prod(hypothesis.probabilities) * trust
        return fluency(probabilities) * trust
