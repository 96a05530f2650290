"""A bundle made ready on a device: photos in, captions out."""

import contextlib
import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.answer import Alternative, Caption, ImageSize
from swincap.captions.options import Options
from swincap.captions.sentences import Sentence
from swincap.encoders.protocol import Encoder
from swincap.errors import ImageError, ModelError
from swincap.images import ImageSource, Photo, read_photo
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from swincap.tags.kinds import Kind
from swincap.text.bans import Bans
from swincap.writer import Writer

_CPU_SEARCH_BATCH = 16  # a larger one is no faster for each photo, and answers later
_ONE_AT_A_TIME = threading.Lock()  # on a GPU, while the other threads read their photos


class Pipeline:
    """Safe to use from several threads."""

    def __init__(
        self, bundle: Bundle, encoder: Encoder, banned_words: str | Iterable[str] = ()
    ) -> None:
        self.manifest = manifest = bundle.manifest
        self.encoder = encoder
        self.info, self.former_digest = bundle.info, bundle.former_digest
        self.image_size = manifest.encoder.preprocessing.size
        self.batch_size = max(encoder.batch_size, _CPU_SEARCH_BATCH)
        self.writer = Writer(bundle, encoder, Bans(banned_words, manifest.language))
        self.tagging, self._kinds = self.writer.tagging, bundle.kinds

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Search on a blank photo, which also shows that the encoder and decoder fit together."""
        size = self.image_size
        try:
            with self._turn():
                features = self.encoder([np.zeros((size, size, 3), np.uint8)])
                self.writer.sentences(features, self.tag(features), Options())
        except Exception as error:
            raise ModelError(f"The model {self.info.name} cannot caption: {error}") from error

    def caption(self, photos: Sequence[Photo], options: Options) -> list[Caption]:
        """A batch that does not fit in a GPU's memory is halved."""
        try:
            with self._turn():
                return self.describe(photos, self.encoder([p.pixels for p in photos]), options)
        except torch.OutOfMemoryError:
            if len(photos) == 1:
                raise
        half = len(photos) // 2  # outside `except`, where the failed attempt's tensors are freed
        return self.caption(photos[:half], options) + self.caption(photos[half:], options)

    @torch.inference_mode()
    def tag(self, features: Tensor) -> Tensor:
        """Each photo's confidence in each tag. With no tagger, there are none."""
        return self.tagging.confidences(features) if self.tagging else torch.empty(len(features), 0)

    def by_writer(self, features: Tensor) -> dict[Writer, list[int]]:
        """Which photos of a batch each one captions."""
        rows = defaultdict(list)
        for row, each in enumerate(features):
            rows[self.writer.for_photo(each)].append(row)
        return rows

    @torch.inference_mode()
    def describe(
        self, photos: Sequence[Photo], features: Tensor, options: Options
    ) -> list[Caption]:
        tags, captions = self.tag(features), {}
        kinds = [self._kinds(each) if self._kinds else None for each in features]
        for writer, rows in self.by_writer(features).items():
            sentences = {
                row: writer.plain_sentences(*guess, features[row], tags[row], options)
                for row in rows
                if (guess := kinds[row])
            }
            if rest := [row for row in rows if not sentences.get(row)]:
                found = writer.sentences(features[rest], tags[rest], options)
                sentences.update(zip(rest, found, strict=True))
            for row, each in sentences.items():
                photo, (kind, _) = photos[row], kinds[row] or (None, 0)
                captions[row] = caption = self._present(photo, each, writer, kind, options)
                if options.tags and self.tagging:
                    caption.tags = self.tagging.tags(photo, features[row], tags[row], kind, options)
        return [captions[row] for row in range(len(photos))]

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

    def _turn(self) -> contextlib.AbstractContextManager[object]:
        return _ONE_AT_A_TIME if self.encoder.device.type == "cuda" else contextlib.nullcontext()

    def _read(self, source: ImageSource) -> Photo | ImageError:
        try:
            return read_photo(source, self.image_size)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the file's bytes

    def _present(
        self,
        photo: Photo,
        sentences: list[Sentence],
        writer: Writer,
        kind: Kind | None,
        options: Options,
    ) -> Caption:
        best, *rest = sentences
        caption = Caption(
            caption=best.text,
            confidence=best.confidence,
            low_confidence=best.confidence < writer.manifest.low_confidence_below,
            tokens=best.tokens(photo),
            alternatives=[Alternative(caption=s.text, confidence=s.confidence) for s in rest],
            image=ImageSize(width=photo.width, height=photo.height),
            model=self.info,
            kind=kind,
            tags=[] if options.tags else None,
        )
        caption._seen = photo.pixels.tobytes() if options.attention else None
        return caption
