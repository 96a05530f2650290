"""The library's front door."""

import operator
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self, TypedDict, Unpack

from swincap.bundles.choice import choose_model
from swincap.bundles.store import find_model
from swincap.captions.answer import Caption, ModelInfo
from swincap.captions.options import parse_options
from swincap.errors import ImageError
from swincap.images import ImageSource
from swincap.model import Model, caption_all, caption_batch, prepare
from swincap.models.factory import open_model
from swincap.models.host import Host
from swincap.system.hardware import DeviceName, cache_folder, pick_device


class _Keywords(TypedDict, total=False):
    beam_size: int | None
    num_captions: int
    max_length: int | None
    attention: bool
    raw_attention: bool
    tags: int
    text: bool
    prompt: str | None


class Captioner:
    """Captions photos with one model. Make one with `load`, and share it between threads."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        language: str | None = None,
        store: str | os.PathLike[str] | None = None,
        device: DeviceName = "auto",
        cache_dir: str | os.PathLike[str] | None = None,
        banned_words: str | Iterable[str] = (),
    ) -> Self:
        """Load a built-in model, one in `store`, a bundle's folder, or a hub repository's bundle.

        With no `model` that is `en`, or else the first model that writes `language`.
        The first load of an encoder downloads it and, on a CPU, exports it into `cache_dir`.
        """
        model = choose_model(
            model, language, Path(store) if store else None, cache_folder(cache_dir)
        )
        return cls(
            load_model(
                model, store=store, device=device, cache_dir=cache_dir, banned_words=banned_words
            )
        )

    @property
    def model(self) -> ModelInfo:
        return self._model.summary.info

    def caption(self, image: ImageSource, **options: Unpack[_Keywords]) -> Caption:
        """Caption a path, the bytes of a file, or a PIL image."""
        parsed = parse_options(**options)
        self._model.cost(parsed)  # refuses an option that this model cannot follow
        return caption_batch(self._model, [prepare(self._model, image, parsed)], parsed)[0]

    def caption_many(
        self, images: Iterable[ImageSource], **options: Unpack[_Keywords]
    ) -> list[Caption]:
        """Caption several on all cores, in order. The first that cannot be read raises."""
        if isinstance(images, str | bytes):
            raise TypeError("caption_many takes a list of images. For one, use caption.")
        captions = []
        results = caption_all(
            self._model, images, parse_options(**options), operator.length_hint(images)
        )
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
    folder = find_model(model, Path(store) if store else None, cache)
    return open_model(folder, Host(pick_device(device), cache, banned_words, reference))
