"""Choosing a model: by the language that it writes, and by what it would download."""

import os
from collections.abc import Mapping
from pathlib import Path

from swincap.bundles import store
from swincap.bundles.manifest import Head
from swincap.bundles.reading import read_summary
from swincap.encoders.weights import is_at_hand
from swincap.errors import InvalidOptionError, ModelError
from swincap.text.languages import primary_subtag


def first_that_writes(language: str, heads: Mapping[str, Head]) -> str:
    """Of models in order of preference. A region, as in de-AT, makes no difference."""
    for name, head in heads.items():
        if primary_subtag(head.language) == primary_subtag(language):
            return name
    known = ", ".join(sorted({primary_subtag(each.language) for each in heads.values()}))
    raise InvalidOptionError(f"No model writes that language. The languages are: {known}.")


def check_language(language: str, name: str, head: Head) -> None:
    if primary_subtag(head.language) != primary_subtag(language):
        raise InvalidOptionError(
            f"The model {name} writes {head.language}, and not that language. Give only one of "
            "the model and the language."
        )


def choose_model(
    model: str | os.PathLike[str] | None,
    language: str | None,
    folder: Path | None,
    cache: Path,
    default: str = store.DEFAULT_MODEL,
) -> str | os.PathLike[str]:
    """As `find_model` takes it. The default comes first, then a built-in one, then the store's."""
    if not language:
        return default if model is None else model
    first = read_summary(store.find_model(default if model is None else model, folder, cache))
    if model is not None:
        check_language(language, first.name, first.head)
        return model
    heads = {default: first.head}
    for name, bundle in store.list_models(folder).items():
        try:
            heads.setdefault(name, read_summary(bundle).head)
        except ModelError:  # as in the service, a broken bundle keeps no other from use
            continue
    return first_that_writes(language, heads)


def download_bytes(head: Head) -> int | None:
    """Of the weights that are not on this machine yet. None if the bundle does not give a size."""
    specs = filter(None, (head.encoder, head.tagger_encoder))
    sizes = [each.download_bytes for each in specs if not is_at_hand(each)]
    return None if None in sizes else sum(filter(None, sizes))
