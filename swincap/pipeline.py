"""A bundle made ready on a device: photos in, captions out."""

import contextlib
import copy
import functools
import math
import re
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.answer import Alternative, Caption, ImageSize
from swincap.captions.confidence import fluency
from swincap.captions.options import Options
from swincap.captions.plain import Phrase, plain_sentences
from swincap.captions.sentences import Sentence
from swincap.captions.tagging import Tagging
from swincap.decoders.steppers.factory import open_stepper
from swincap.encoders.protocol import Encoder
from swincap.errors import ImageError, InvalidOptionError, ModelError
from swincap.images import ImageSource, Photo, read_photo
from swincap.search.alternatives import alternatives
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.search.beam import beam_search
from swincap.search.rules import Rules
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from swincap.tags.kinds import Kind
from swincap.text.languages import language_of
from swincap.text.tokens import compose, tokenize
from swincap.text.vocabulary import UNKNOWN

_CPU_SEARCH_BATCH = 16  # a larger one is no faster for each photo, and answers later
_ONE_AT_A_TIME = threading.Lock()  # on a GPU, while the other threads read their photos


class Pipeline:
    """Safe to use from several threads."""

    def __init__(
        self, bundle: Bundle, encoder: Encoder, banned_words: str | Iterable[str] = ()
    ) -> None:
        self.manifest = manifest = bundle.manifest
        self.encoder = encoder
        self.info = bundle.info
        self.image_size = manifest.encoder.preprocessing.size
        self.batch_size = max(encoder.batch_size, _CPU_SEARCH_BATCH)
        self._vocabulary, self._judge = bundle.vocabulary, bundle.judge
        self._language, self._kinds = language_of(manifest.language), bundle.kinds
        self._banned = _banned_phrases(banned_words, manifest.language)
        self.tagging = bundle.tagger and Tagging(
            copy.deepcopy(bundle.tagger).to(encoder.device), self._vocabulary, self._banned
        )
        self._hinting = self.tagging if manifest.decoder.tag_hints else None
        int8 = manifest.encoder.cpu_precision == "int8"
        self._steppers = [
            open_stepper(decoder, encoder.device, encoder.backend, int8=int8)
            for decoder in bundle.decoders
        ]
        # Where the language's are not known, the words that end no caption are the nearest thing.
        function_words = self._language.function_words or manifest.dangling_words
        self._function_words = torch.zeros(len(self._vocabulary), device=encoder.device)
        self._function_words[self._vocabulary.encode(function_words)] = 1
        self._rules = Rules(
            len(self._vocabulary),
            encoder.device,
            banned=self._banned_ids(),
            dangling=self._vocabulary.encode(manifest.dangling_words),
            things=self._hinting.nouns if self._hinting else [],
            gendered=[
                ids
                for ids in map(self._vocabulary.encode, self._language.gendered)
                if UNKNOWN not in ids
            ],
        )

    def warm_up(self) -> None:
        """Caption a blank photo, which also shows that the encoder and decoder fit together."""
        size = self.image_size
        try:
            self.caption([Photo(np.zeros((size, size, 3), np.uint8), size, size)], Options())
        except Exception as error:
            raise ModelError(f"The model {self.info.name} cannot caption: {error}") from error

    def caption(self, photos: Sequence[Photo], options: Options) -> list[Caption]:
        """A batch that does not fit in a GPU's memory is halved."""
        try:
            with _ONE_AT_A_TIME if self.encoder.device.type == "cuda" else contextlib.nullcontext():
                return self.describe(photos, self.encoder([p.pixels for p in photos]), options)
        except torch.OutOfMemoryError:
            if len(photos) == 1:
                raise
        half = len(photos) // 2  # outside `except`, where the failed attempt's tensors are freed
        return self.caption(photos[:half], options) + self.caption(photos[half:], options)

    def beam_size(self, options: Options) -> int:
        """Alternatives widen the beam."""
        return max(options.beam_size or self.manifest.search.beam_size, options.num_captions)

    @torch.inference_mode()
    def tag(self, features: Tensor) -> Tensor:
        """Each photo's confidence in each tag. With no tagger, there are none."""
        return self.tagging.confidences(features) if self.tagging else torch.empty(len(features), 0)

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
            self._steppers, features, spec, self._rules, penalties, maps=options.attention
        )
        return [*map(tagging.tidied, found, tags.cpu())] if tagging else found

    def words_of(self, hypothesis: Hypothesis) -> list[str]:
        words = self._vocabulary.decode(hypothesis.words)
        return (
            self._language.unfold_articles(words)
            if self.manifest.tokenizer.fold_articles
            else words
        )

    def text_of(self, hypothesis: Hypothesis) -> str:
        return compose(self.words_of(hypothesis))[0]

    def support(self, tags: Tensor, hypothesis: Hypothesis) -> list[float]:
        return self.tagging.support(tags, hypothesis.words) if self.tagging else []

    @torch.inference_mode()
    def describe(
        self, photos: Sequence[Photo], features: Tensor, options: Options
    ) -> list[Caption]:
        tags = self.tag(features)
        found = self.search(features, tags, options)
        again = functools.partial(
            self.search,
            features,
            tags,
            options.model_copy(update={"num_captions": 1, "attention": False}),
        )
        others = alternatives(again, found, options.num_captions - 1, self._function_words)
        return [
            self._present(*each, options)
            for each in zip(photos, features, tags, found, others, strict=True)
        ]

    def stream(
        self, sources: Iterable[ImageSource], options: Options, count: int = 0
    ) -> Iterator[Caption | ImageError]:
        """Caption any number of pictures on all cores, in order. A bad one yields its error."""

        def work(chunk: list[ImageSource]) -> list[Caption | ImageError]:
            read = [self._read(source) for source in chunk]
            photos = [each for each in read if isinstance(each, Photo)]
            captions = iter(self.caption(photos, options) if photos else [])
            return [next(captions) if isinstance(each, Photo) else each for each in read]

        cores, size = usable_cores(), self.batch_size
        if count:  # where it is known, so that a few photos still use every core
            size = max(1, min(size, math.ceil(count / cores)))
        return map_chunks(work, sources, size, cores)

    def _banned_ids(self) -> list[list[int]]:
        """Of the phrases that this model could write."""
        words = [phrase.split() for phrase in self._banned]
        if self.manifest.tokenizer.fold_articles:
            words = [*map(self._language.fold_articles, words)]
        phrases = [ids for ids in map(self._vocabulary.encode, words) if UNKNOWN not in ids]
        if len({ids[0] for ids in phrases if len(ids) == 1}) == len(self._vocabulary.words):
            raise InvalidOptionError(f"The banned words are all that {self.info.name} knows.")
        return phrases

    def _read(self, source: ImageSource) -> Photo | ImageError:
        try:
            return read_photo(source, self.image_size)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the file's bytes

    def _present(
        self,
        photo: Photo,
        features: Tensor,
        tags: Tensor,
        found: SearchResult,
        others: list[Hypothesis],
        options: Options,
    ) -> Caption:
        kind, probability = self._kinds(features) if self._kinds else (None, 0.0)
        sentences = self._plain(kind, probability, features, tags, options) if kind else []
        if not sentences:
            sentences = [self._judged(h, features, tags) for h in [found.hypotheses[0], *others]]
            maps = found.attention if options.raw_attention else found.evidence
            if self._hinting and maps is not None and not options.raw_attention:
                maps = self._hinting.evidence(maps, features, tags, found.hypotheses[0].words)
            sentences[0] = sentences[0]._replace(maps=maps)
        best, *rest = sentences
        caption = Caption(
            caption=best.text,
            confidence=best.confidence,
            low_confidence=best.confidence < self.manifest.low_confidence_below,
            tokens=best.tokens(photo),
            alternatives=[Alternative(caption=s.text, confidence=s.confidence) for s in rest],
            image=ImageSize(width=photo.width, height=photo.height),
            model=self.info,
            kind=kind,
        )
        if options.tags:
            tagging = self.tagging
            caption.tags = tagging.tags(photo, features, tags, kind, options) if tagging else []
        caption._seen = photo.pixels.tobytes() if options.attention else None
        return caption

    def _judged(self, hypothesis: Hypothesis, features: Tensor, tags: Tensor) -> Sentence:
        confidence = fluency(hypothesis)
        if self._judge:
            support = self.support(tags, hypothesis)
            confidence = self._judge(features, hypothesis, len(self._vocabulary), support)
        return Sentence(self.words_of(hypothesis), hypothesis.probabilities, round(confidence, 4))

    def _plain(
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
            if len(each.words) <= (options.max_length or self.manifest.search.max_length)
            and not any(f" {phrase} " in f" {' '.join(each.words)} " for phrase in self._banned)
        ][: options.num_captions]


def _banned_phrases(banned: str | Iterable[str], language: str) -> list[str]:
    """As the tokenizer writes them. Banning "man" bans "man's" too."""
    banned = re.split(r"[,;\n]", banned) if isinstance(banned, str) else [*banned]
    banned += [f"{each.strip()}'s" for each in banned if each.strip()]
    phrases = (tokenize(each, language, keep_numbers=True) for each in banned)
    return [" ".join(words) for words in phrases if words]
