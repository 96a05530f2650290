"""One model's decoders, with its rules and its judge: features in, sentences out."""

import copy
import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.confidence import fluency
from swincap.captions.options import Options
from swincap.captions.plain import Phrase, plain_sentences
from swincap.captions.sentences import Sentence
from swincap.captions.tagging import Tagging
from swincap.decoders.steppers.factory import open_stepper
from swincap.encoders.protocol import Encoder
from swincap.errors import InvalidOptionError
from swincap.search.alternatives import alternatives
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.search.beam import beam_search
from swincap.search.rules import Rules
from swincap.tags.kinds import Kind
from swincap.text.bans import Bans
from swincap.text.languages import language_of
from swincap.text.spelling import Speller
from swincap.text.tokens import Spans, compose
from swincap.text.vocabulary import UNKNOWN


class Writer:
    """`tags` are what the bundle's tagger makes of the `features`."""

    def __init__(self, bundle: Bundle, encoder: Encoder, bans: Bans) -> None:
        self.manifest = manifest = bundle.manifest
        self._vocabulary = vocabulary = bundle.vocabulary
        self._judge, self._kinds, self._domain = bundle.judge, bundle.kinds, bundle.domain
        self._language, self._bans = language_of(manifest.language), bans
        self._marks, folded = {*vocabulary.marks}, manifest.tokenizer.fold_articles
        self._speller = bundle.spelling and Speller(bundle.spelling, self._language, folded)
        self._base = bundle.base and Writer(bundle.base, encoder, bans)
        self.tagging = bundle.tagger and Tagging(
            copy.deepcopy(bundle.tagger).to(encoder.device), vocabulary, bans
        )
        self._hinting = self.tagging if manifest.decoder.tag_hints else None
        int8 = manifest.encoder.cpu_precision == "int8"
        self._steppers = [
            open_stepper(decoder, encoder.device, encoder.backend, int8=int8)
            for decoder in bundle.decoders
        ]
        # Where the language's are not known, the words that end no caption are the nearest thing.
        function_words = self._language.function_words or manifest.dangling_words
        self._function_words = torch.zeros(len(vocabulary), device=encoder.device)
        self._function_words[[*vocabulary.encode(function_words), *self._marks]] = 1
        banned = bans.sequences(vocabulary, fold_articles=folded)
        if sum(len(ids) == 1 for ids in banned) == len(vocabulary.words) - len(self._marks):
            raise InvalidOptionError(f"The banned words are all that {bundle.info.name} knows.")
        self._rules = Rules(
            len(vocabulary),
            encoder.device,
            banned=banned + ([] if self._speller else [[mark] for mark in self._marks]),
            dangling=vocabulary.encode(manifest.dangling_words),
            things=self._hinting.nouns if self._hinting and not self._speller else [],
            gendered=[
                ids for ids in map(vocabulary.encode, self._language.gendered) if UNKNOWN not in ids
            ],
            marks=vocabulary.marks,
            stops=vocabulary.stops,
        )

    def for_photo(self, features: Tensor) -> "Writer":
        """An adapted model leaves a photo outside its domain to its base."""
        if self._base and not (self._domain and self._domain.holds(features)):
            return self._base.for_photo(features)
        return self

    def beam_size(self, options: Options) -> int:
        """Alternatives widen the beam."""
        return max(options.beam_size or self.manifest.search.beam_size, options.num_captions)

    @torch.inference_mode()
    def search(
        self, features: Tensor, tags: Tensor, options: Options, penalties: Tensor | None = None
    ) -> list[SearchResult]:
        defaults = self.manifest.search
        spec = defaults.model_copy(
            update={
                "beam_size": self.beam_size(options),
                "max_length": options.max_length or defaults.max_length,
            }
        )
        tagging = self.tagging if spec.caution else None
        if tagging:
            doubts = spec.caution * tagging.doubts(tags)
            penalties = doubts if penalties is None else penalties + doubts
        found = beam_search(
            self._steppers,
            features,
            spec,
            self._rules,
            penalties,
            tags=tags,
            maps=options.attention,
        )
        return [*map(tagging.tidied, found, tags.cpu())] if tagging else found

    def sentences(self, features: Tensor, tags: Tensor, options: Options) -> list[list[Sentence]]:
        """For each photo its caption, with maps if they are asked for, and then the others."""
        found = self.search(features, tags, options)
        one = options.model_copy(update={"num_captions": 1, "attention": False})
        again = functools.partial(self.search, features, tags, one)
        count = options.num_captions - 1
        others = alternatives(again, found, count, self._function_words, self._marks)
        return [
            self._judged(*each, options) for each in zip(features, tags, found, others, strict=True)
        ]

    def plain_sentences(
        self, kind: Kind, probability: float, features: Tensor, tags: Tensor, options: Options
    ) -> list[Sentence]:
        """None for a photo, or where none is allowed. A blank has nothing to be confident of."""
        if not (self._kinds and (templates := self.manifest.plain_captions.get(kind))):
            return []
        thing = None
        if self.tagging:
            phrase, tag, confidence = self.tagging.surest_thing(tags)
            thing = Phrase(phrase, confidence, self.tagging.locate(features, [tag])[0])
        whole = Phrase(kind, probability, self._kinds.locate(features, kind))
        return [
            each._replace(
                maps=each.maps if options.attention else None,
                confidence=0.0 if kind == "blank" else each.confidence,
            )
            for each in plain_sentences(templates, whole, thing)
            if len(each.spans) <= (options.max_length or self.manifest.search.max_length)
            and not self._bans.forbid(each.text)
        ][: options.num_captions]

    def text_of(self, hypothesis: Hypothesis) -> str:
        return self._compose(hypothesis)[0]

    def support(self, tags: Tensor, hypothesis: Hypothesis) -> list[float]:
        return self.tagging.support(tags, hypothesis.words) if self.tagging else []

    def _compose(self, hypothesis: Hypothesis) -> tuple[str, Spans]:
        tokens = self._vocabulary.decode(hypothesis.words)
        if self._speller:
            return self._speller.join(tokens)
        folded = self.manifest.tokenizer.fold_articles
        return compose(self._language.unfold_articles(tokens) if folded else tokens)

    def _judged(
        self,
        features: Tensor,
        tags: Tensor,
        found: SearchResult,
        others: Sequence[Hypothesis],
        options: Options,
    ) -> list[Sentence]:
        best, maps = (
            found.hypotheses[0],
            found.attention if options.raw_attention else found.evidence,
        )
        if self._hinting and maps is not None and not options.raw_attention:
            maps = self._hinting.evidence(maps, features, tags, best.words)
        familiar = bool(self._domain and self._domain.holds(features))
        trust = 1.0
        if self._domain and self._kinds and not familiar:  # its base would have said what it is
            trust = float(self._kinds(features)[0] == "photo")
        sentences = []
        for hypothesis in (best, *others):
            places = [i for i, word in enumerate(hypothesis.words) if word not in self._marks]
            probabilities = [hypothesis.probabilities[place] for place in places]
            confidence = fluency(hypothesis._replace(probabilities=probabilities))
            if self._judge:
                support, size = self.support(tags, hypothesis), len(self._vocabulary)
                confidence = self._judge(features, hypothesis, size, support, familiar=familiar)
            own = maps[places] if maps is not None and hypothesis is best else None
            text, spans = self._compose(hypothesis)
            sentences.append(
                Sentence(text, spans, probabilities, round(confidence * trust, 4), own)
            )
        return sentences
