"""What every kind of model does. The service, folder runs and evaluation know nothing else of it.

A picture is prepared, then encoded, and then captioned. The last two are apart so that a server
can encode photos as they arrive, and caption all that it has in one batch.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from PIL import Image

from swincap.bundles.manifest import Summary
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.errors import ImageError, ModelError
from swincap.images import ImageSource, Photo, open_picture
from swincap.ocr.lines import TextLine
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks


@dataclass
class Request:
    """One photo on its way through a model."""

    photo: Photo
    options: Options
    features: Any = None  # what `encode` made of it, which only the model reads
    text: list[TextLine] | None = None  # what `encode` read in it, if the options ask for that
    # A model that writes word by word passes its reply so far to `on_text`, and gives up
    # on a request that `is_cancelled`.
    on_text: Callable[[str], object] = lambda text: None
    is_cancelled: Callable[[], bool] = lambda: False


class Model(Protocol):
    """Safe to use from several threads. No photo's caption depends on the others in its batch."""

    summary: Summary
    encoder_batch_size: int  # how many photos are worth encoding together
    batch_size: int  # and how many are worth captioning together

    def cost(self, options: Options) -> float:
        """The work of one photo, where 1 is a pass through Swin-T.

        Raises `InvalidOptionError` for options that the model cannot follow.
        """

    def prepare(self, picture: Image.Image, options: Options) -> Photo:
        """Decode a picture that `open_picture` gave."""

    def encode(self, batch: Sequence[Request], *, alone: bool = False) -> None:
        """Set each one's `features` and `text`. `alone` says that nothing else wants the cores."""

    def caption(self, batch: Sequence[Request]) -> Iterator[tuple[int, Caption]]:
        """Each encoded request's place in the batch and its answer, as soon as that is ready."""

    def warm_up(self) -> None:
        """Run every part once. It raises if the parts do not fit together."""


def checked(model: Model) -> Model:
    """Warm it up, and raise a `ModelError` unless it can caption."""
    try:
        model.warm_up()
    except Exception as error:
        raise ModelError(f"The model {model.summary.info.name} cannot caption: {error}") from error
    return model


def prepare(model: Model, source: ImageSource, options: Options) -> Photo:
    with open_picture(source) as picture:
        return model.prepare(picture, options)


def caption_batch(model: Model, photos: Sequence[Photo], options: Options) -> list[Caption]:
    """On this thread. A batch that does not fit in a GPU's memory is halved."""
    batch = [Request(photo, options) for photo in photos]
    try:
        model.encode(batch)
        return [caption for _, caption in sorted(model.caption(batch), key=lambda pair: pair[0])]
    except torch.OutOfMemoryError:
        if len(photos) == 1:
            raise
    del batch  # outside `except`, so that all of the failed attempt's tensors are freed
    halves = photos[: len(photos) // 2], photos[len(photos) // 2 :]
    return [caption for half in halves for caption in caption_batch(model, half, options)]


def caption_all(
    model: Model, sources: Iterable[ImageSource], options: Options, count: int = 0
) -> Iterator[Caption | ImageError]:
    """Caption any number of pictures on all cores, in order. A bad one yields its error.

    Give their `count` where it is known, so that a few photos still use every core.
    """

    def read(source: ImageSource) -> Photo | ImageError:
        try:
            return prepare(model, source, options)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the file's bytes

    def work(chunk: list[ImageSource]) -> list[Caption | ImageError]:
        results = [read(source) for source in chunk]
        photos = [each for each in results if isinstance(each, Photo)]
        captions = iter(caption_batch(model, photos, options) if photos else [])
        return [next(captions) if isinstance(each, Photo) else each for each in results]

    model.cost(options)  # refuses bad options before any photo is read
    cores, size = usable_cores(), model.batch_size
    if count:
        size = max(1, min(size, math.ceil(count / cores)))
    return map_chunks(work, sources, size, cores)
