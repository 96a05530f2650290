"""A bundle made ready on a device: photos in, captions out."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.answer import Alternative, Caption, ImageSize, Token
from swincap.captions.boxes import box_around
from swincap.captions.confidence import fluency
from swincap.captions.options import Options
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
from swincap.text.languages import language_of
from swincap.text.tokens import compose, tokenize
from swincap.text.vocabulary import UNKNOWN

_CPU_SEARCH_BATCH = 16  # a larger one is no faster for each photo, and answers later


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
        int8 = manifest.encoder.cpu_precision == "int8"
        self._steppers = [
            open_stepper(decoder, encoder.device, encoder.backend, int8=int8)
            for decoder in bundle.decoders
        ]
        # Where the language's are not known, the words that end no caption are the nearest thing.
        function_words = language_of(manifest.language).function_words or manifest.dangling_words
        self._function_words = torch.zeros(len(self._vocabulary), device=encoder.device)
        self._function_words[self._vocabulary.encode(function_words)] = 1
        self._rules = Rules(
            len(self._vocabulary),
            encoder.device,
            banned=self._phrases(banned_words),
            dangling=self._vocabulary.encode(manifest.dangling_words),
        )

    def warm_up(self) -> None:
        """Caption a blank photo, which also shows that the encoder and decoder fit together."""
        size = self.image_size
        try:
            self.caption([Photo(np.zeros((size, size, 3), np.uint8), size, size)], Options())
        except Exception as error:
            raise ModelError(f"The model {self.info.name} cannot caption: {error}") from error

    def caption(self, photos: Sequence[Photo], options: Options) -> list[Caption]:
        return self.describe(photos, self.encoder([photo.pixels for photo in photos]), options)

    @torch.inference_mode()
    def search(
        self, features: Tensor, options: Options, penalties: Tensor | None = None
    ) -> list[SearchResult]:
        defaults = self.manifest.search
        spec = defaults.model_copy(
            update={
                "beam_size": max(options.beam_size or defaults.beam_size, options.num_captions),
                "max_length": options.max_length or defaults.max_length,
            }
        )
        return beam_search(
            self._steppers, features, spec, self._rules, penalties, maps=options.attention
        )

    def text_of(self, hypothesis: Hypothesis) -> str:
        return compose(self._vocabulary.decode(hypothesis.words))[0]

    def describe(
        self, photos: Sequence[Photo], features: Tensor, options: Options
    ) -> list[Caption]:
        found = self.search(features, options)
        again = functools.partial(
            self.search,
            features,
            options.model_copy(update={"num_captions": 1, "attention": False}),
        )
        others = alternatives(again, found, options.num_captions - 1, self._function_words)
        return [
            self._present(*each, options)
            for each in zip(photos, features, found, others, strict=True)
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

    def _phrases(self, banned: str | Iterable[str]) -> list[list[int]]:
        """Those that this model could write. Banning "man" bans "man's" too."""
        banned = re.split(r"[,;\n]", banned) if isinstance(banned, str) else [*banned]
        banned += [f"{each.strip()}'s" for each in banned if each.strip()]
        words = (tokenize(each, self.manifest.language, keep_numbers=True) for each in banned)
        phrases = [ids for ids in map(self._vocabulary.encode, words) if ids and UNKNOWN not in ids]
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
        found: SearchResult,
        others: list[Hypothesis],
        options: Options,
    ) -> Caption:
        best = found.hypotheses[0]
        text, spans = compose(self._vocabulary.decode(best.words))
        tokens = [
            Token(text=text[start:end], start=start, end=end, probability=round(probability, 6))
            for (start, end), probability in zip(spans, best.probabilities, strict=True)
        ]
        if (maps := found.attention if options.raw_attention else found.evidence) is not None:
            side = math.isqrt(maps.shape[-1])
            grids = maps.double().numpy().reshape(-1, side, side).round(6).tolist()
            for token, grid in zip(tokens, grids, strict=True):
                token.attention, token.box = grid, box_around(grid, photo.width, photo.height)
        confidence = self._confidence(features, best)
        caption = Caption(
            caption=text,
            confidence=confidence,
            low_confidence=confidence < self.manifest.low_confidence_below,
            tokens=tokens,
            alternatives=[
                Alternative(
                    caption=self.text_of(other),
                    confidence=self._confidence(features, other),
                )
                for other in others
            ],
            image=ImageSize(width=photo.width, height=photo.height),
            model=self.info,
        )
        caption._seen = photo.pixels.tobytes() if options.attention else None
        return caption

    def _confidence(self, features: Tensor, sentence: Hypothesis) -> float:
        if self._judge is None:
            return round(fluency(sentence), 4)
        return round(self._judge(features, sentence, len(self._vocabulary)), 4)
