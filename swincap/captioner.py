"""The library's front door."""

import operator
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self, TypedDict, Unpack

from pydantic import ValidationError

from swincap.bundle import read_bundle
from swincap.encoders import open_encoder
from swincap.errors import ImageError, InvalidOptionError
from swincap.hardware import DeviceName, cache_folder, pick_device
from swincap.images import ImageSource, read_photo
from swincap.manifest import describe
from swincap.model import Model
from swincap.result import Caption, ModelInfo, Options
from swincap.store import DEFAULT_MODEL, find_model


class _Keywords(TypedDict, total=False):
    beam_size: int | None
    num_captions: int
    max_length: int | None
    attention: bool
    raw_attention: bool


class Captioner:
    """Captions photos with one model. Make one with `load`, and share it between threads."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        store: str | os.PathLike[str] | None = None,
        device: DeviceName = "auto",
        cache_dir: str | os.PathLike[str] | None = None,
        banned_words: str | Iterable[str] = (),
    ) -> Self:
        """Load a built-in model, one in `store`, a bundle's folder, or a hub repository's bundle.

        The first load of an encoder downloads it and, on a CPU, exports it into `cache_dir`.
        """
        return cls(
            load_model(
                model, store=store, device=device, cache_dir=cache_dir, banned_words=banned_words
            )
        )

    @property
    def model(self) -> ModelInfo:
        return self._model.info

    def caption(self, image: ImageSource, **options: Unpack[_Keywords]) -> Caption:
        """Caption a path, the bytes of a file, or a PIL image."""
        parsed = parse_options(**options)
        return self._model.caption([read_photo(image, self._model.image_size)], parsed)[0]

    def caption_many(
        self, images: Iterable[ImageSource], **options: Unpack[_Keywords]
    ) -> list[Caption]:
        """Caption several on all cores, in order. The first that cannot be read raises."""
        if isinstance(images, str | bytes):
            raise TypeError("caption_many takes a list of images. For one, use caption.")
        captions = []
        results = self._model.stream(images, parse_options(**options), operator.length_hint(images))
        for index, result in enumerate(results):
            if isinstance(result, ImageError):
                raise type(result)(f"Image {index}: {result}")
            captions.append(result)
        return captions


def load_model(
    model: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] | None = None,
    device: DeviceName = "auto",
    cache_dir: str | os.PathLike[str] | None = None,
    banned_words: str | Iterable[str] = (),
    reference: bool = False,
) -> Model:
    cache = cache_folder(cache_dir)
    bundle = read_bundle(find_model(model, Path(store) if store else None, cache))
    encoder = open_encoder(bundle.encoder, pick_device(device), cache, reference=reference)
    return Model(bundle, encoder, banned_words)


def parse_options(**options: Unpack[_Keywords]) -> Options:
    try:
        return Options.model_validate(options)
    except ValidationError as error:
        raise InvalidOptionError(f"Invalid option {describe(error)}.") from None
