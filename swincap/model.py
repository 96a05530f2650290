"""A bundle made ready on a device: photos in, captions out."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence, Sized

import numpy as np
from torch import Tensor

from swincap.bundle import Bundle
from swincap.encoders import Encoder, precision_on
from swincap.errors import ImageError, ModelError
from swincap.hardware import usable_cores
from swincap.images import ImageSource, Photo, read_photo
from swincap.parallel import map_chunks
from swincap.result import Alternative, Caption, ImageSize, Options, Token, box_around
from swincap.search import Found, Sentence, beam_search
from swincap.text import compose

_CPU_SEARCH_BATCH = 16  # a larger one is no faster for each photo, and answers later


class Model:
    """Safe to use from several threads."""

    def __init__(self, bundle: Bundle, encoder: Encoder) -> None:
        self.manifest = manifest = bundle.manifest
        self.encoder = encoder
        self.info = bundle.info
        self.image_size = manifest.encoder.preprocessing.size
        self.batch_size = max(encoder.batch_size, _CPU_SEARCH_BATCH)
        self._vocabulary = bundle.vocabulary
        self._decoder = bundle.decoder.to(encoder.device, precision_on(encoder.device))

    def warm_up(self) -> None:
        """Caption a blank photo, which also shows that the encoder and decoder fit together."""
        size = self.image_size
        try:
            self.caption([Photo(np.zeros((size, size, 3), np.uint8), size, size)], Options())
        except Exception as error:
            raise ModelError(f"The model {self.info.name} cannot caption: {error}") from error

    def caption(self, photos: Sequence[Photo], options: Options) -> list[Caption]:
        return self.describe(photos, self.encoder([photo.pixels for photo in photos]), options)

    def describe(
        self, photos: Sequence[Photo], features: Tensor, options: Options
    ) -> list[Caption]:
        defaults = self.manifest.search
        spec = defaults.model_copy(
            update={
                "beam_size": max(options.beam_size or defaults.beam_size, options.num_captions),
                "max_length": options.max_length or defaults.max_length,
            }
        )
        found = beam_search(self._decoder, features, spec)
        return [self._present(*pair, options) for pair in zip(photos, found, strict=True)]

    def stream(
        self, sources: Iterable[ImageSource], options: Options
    ) -> Iterator[Caption | ImageError]:
        """Caption any number of pictures on all cores, in order. A bad one yields its error."""

        def work(chunk: list[ImageSource]) -> list[Caption | ImageError]:
            read = [self._read(source) for source in chunk]
            photos = [each for each in read if isinstance(each, Photo)]
            captions = iter(self.caption(photos, options) if photos else [])
            return [next(captions) if isinstance(each, Photo) else each for each in read]

        cores, size = usable_cores(), self.batch_size
        if isinstance(sources, Sized):  # so that a few photos still use every core
            size = max(1, min(size, math.ceil(len(sources) / cores)))
        return map_chunks(work, sources, size, cores)

    def _read(self, source: ImageSource) -> Photo | ImageError:
        try:
            return read_photo(source, self.image_size)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the file's bytes

    def _present(self, photo: Photo, found: Found, options: Options) -> Caption:
        best, *others = found.sentences[: options.num_captions]
        text, spans = compose(self._vocabulary.decode(best.words))
        tokens = [
            Token(text=text[start:end], start=start, end=end, probability=round(probability, 6))
            for (start, end), probability in zip(spans, best.probabilities, strict=True)
        ]
        if options.attention:
            maps = found.attention if options.raw_attention else found.evidence
            side = math.isqrt(maps.shape[-1])
            grids = maps.double().numpy().reshape(-1, side, side)
            for token, grid in zip(tokens, grids, strict=True):
                token.attention = grid.round(6).tolist()
                token.box = box_around(grid, photo.width, photo.height)
        return Caption(
            caption=text,
            confidence=_confidence(best),
            tokens=tokens,
            alternatives=[
                Alternative(
                    caption=compose(self._vocabulary.decode(other.words))[0],
                    confidence=_confidence(other),
                )
                for other in others
            ],
            image=ImageSize(width=photo.width, height=photo.height),
            model=self.info,
        )


def _confidence(sentence: Sentence) -> float:
    return round(statistics.geometric_mean(max(p, 1e-12) for p in sentence.probabilities), 6)
