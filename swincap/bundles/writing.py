"""Write a bundle, all or not at all."""

import contextlib
import glob
import json
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
import torch

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import (
    ADAPTER,
    BASE,
    CARD,
    CONFIDENCE,
    DECODER,
    DOMAIN,
    ENCODER,
    KINDS,
    MANIFEST,
    SPELLING,
    TAGGER,
    TAGS,
    VOCABULARY,
    WORD_CLASSIFIER,
    Manifest,
    is_bundle_file,
)
from swincap.bundles.quantization import quantized
from swincap.bundles.reading import read_bundle
from swincap.encoders.weights import sha256_of
from swincap.errors import ModelError
from swincap.system.atomic import only_writer_of, replace_folder
from swincap.text.vocabulary import SPECIALS


def check_target(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where writing a bundle would destroy something."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} exists and is not a model bundle. Choose another place.")
    if not overwrite:
        raise ModelError(f"{folder} holds a model already. Choose another place, or --overwrite.")
    others = {path.name for path in folder.iterdir() if not is_bundle_file(path.name)}
    if others := others - {".DS_Store"}:
        raise ModelError(f"Replacing {folder} would delete {max(others)} in it. Move that first.")


def write_bundle(folder: Path, bundle: Bundle, *, overwrite: bool = False) -> Bundle:
    """An encoder that is a file, not the hub's, is copied inside, so that the folder can move."""
    with staged(folder, overwrite=overwrite) as staging:
        for name, data in _own_files(bundle):
            (staging / name).write_bytes(data)
        if bundle.kinds:
            (staging / KINDS).write_bytes(in_half_precision(vars(bundle.kinds)))
        if bundle.tagger:
            (staging / TAGGER).write_bytes(in_half_precision(bundle.tagger.tensors()))
            lines = (each.model_dump_json(exclude_defaults=True) for each in bundle.tagger.names)
            (staging / TAGS).write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
        encoder = bundle.encoder
        if encoder.file:
            shutil.copyfile(encoder.file, staging / ENCODER)
            encoder = encoder.model_copy(update={"file": ENCODER})
        if adapter := encoder.adapter:
            shutil.copyfile(adapter.file, staging / ADAPTER)
            adapter = adapter.model_copy(update={"file": ADAPTER})
            encoder = encoder.model_copy(update={"adapter": adapter})
        files = checksums_in(staging)
        own = {"encoder": encoder, "files": files, "files_from": None}
        manifest = _as_stored(bundle).model_copy(update=own)
        (staging / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (staging / CARD).write_text(bundle.card, encoding="utf-8")
        read_bundle(staging)
    return read_bundle(folder)


@contextlib.contextmanager
def staged(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """A hidden folder to fill, which then takes the place of `folder` unless there was an error."""
    check_target(folder, overwrite=overwrite)
    target = folder.resolve()
    with only_writer_of(target):
        # A writer that was killed leaves its own. It may leave NAME.previous too, which is the
        # only copy of the old bundle while there is none at the target.
        pattern = f".{glob.escape(target.name)}.{'[0-9a-f]' * 32}"
        for abandoned in target.parent.glob(f"{pattern}*" if target.exists() else pattern):
            shutil.rmtree(abandoned, ignore_errors=True)
        staging = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
        staging.mkdir(parents=True)
        try:
            yield staging
            replace_folder(staging, target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def checksums_in(folder: Path) -> dict[str, str]:
    return {path.name: sha256_of(path) for path in sorted(folder.iterdir())}


def _as_stored(bundle: Bundle) -> Manifest:
    """At format 3 only where a reader of format 2 would go wrong, so that more releases read it."""
    manifest = bundle.manifest
    if (
        any(map(_has_later_parts, bundle.lineage))
        or bundle.with_implied_settings().manifest != manifest
    ):
        return manifest.model_copy(update={"format_version": 3})
    search = manifest.search.model_copy(update={"trim_endings": False, "name_once": False})
    older = {"format_version": min(manifest.format_version, 2), "serves_tags": True}
    return manifest.model_copy(update={"search": search, **older})


def _has_later_parts(bundle: Bundle) -> bool:
    manifest = bundle.manifest
    return bool(
        bundle.word_classifier
        or (bundle.estimator and bundle.estimator.word_errors)
        or manifest.cross_validated
        or manifest.description
        or manifest.int8_decoder
        or manifest.encoder.download_bytes is not None
        or manifest.encoder.tanh_gelu
        or manifest.search.attribute_certainty
        or manifest.search.words_once
        or manifest.search.stop_below
        or (bundle.tagger and any(each.name != each.forms[0] for each in bundle.tagger.names))
    )


def _own_files(bundle: Bundle) -> Iterator[tuple[str, bytes]]:
    """Those that a model does not share with its base, and then the base's."""
    weights = torch.nn.ModuleList(bundle.decoders).state_dict()
    yield (
        DECODER,
        in_half_precision(quantized(weights) if bundle.manifest.int8_decoder else weights),
    )
    tokens = json.dumps([*SPECIALS, *bundle.vocabulary.words], ensure_ascii=False, indent=0)
    yield VOCABULARY, f"{tokens}\n".encode()
    if bundle.estimator:
        yield CONFIDENCE, in_half_precision(bundle.estimator.tensors())
    if bundle.spelling:
        yield SPELLING, f"{bundle.spelling.model_dump_json(indent=0)}\n".encode()
    if bundle.domain:
        yield DOMAIN, in_half_precision(vars(bundle.domain))
    if bundle.word_classifier:
        yield WORD_CLASSIFIER, in_half_precision(vars(bundle.word_classifier))
    if base := bundle.base:
        manifest = _as_stored(base).model_copy(update={"files": {}})
        yield BASE + MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode()
        yield from ((BASE + name, data) for name, data in _own_files(base))


def in_half_precision(tensors: dict[str, torch.Tensor]) -> bytes:
    """As a safetensors file."""
    halves = {k: v.half() if v.is_floating_point() else v for k, v in tensors.items()}
    return safetensors.torch.save({k: v.cpu().contiguous() for k, v in halves.items()})
