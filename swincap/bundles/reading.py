"""Read a bundle whole, and check it."""

import hashlib
import json
import os
from pathlib import Path

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import (
    CARD,
    DECODER,
    ENCODER,
    FORMAT_VERSION,
    JUDGE,
    KINDS,
    MANIFEST,
    TAGGER,
    TAGS,
    VOCABULARY,
    Manifest,
)
from swincap.captions.confidence import Judge
from swincap.decoders.factory import decoder_for
from swincap.encoders.weights import sha256_of
from swincap.errors import ModelError
from swincap.specs import describe
from swincap.tags.kinds import KindClassifier
from swincap.tags.tagger import Tagger, TagName
from swincap.text.vocabulary import SPECIALS, Vocabulary


def read_bundle(folder: Path) -> Bundle:
    try:
        return _read_settled(Path(os.path.abspath(folder)))  # a link keeps its own name
    except OSError as error:
        cause = f"cannot read {Path(error.filename or folder).name}: {error.strerror}"
    except ValidationError as error:
        cause = describe(error)
    except (ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())
    raise ModelError(f"{folder} is not a usable model bundle: {cause.rstrip('.')}.")


def _read_settled(folder: Path) -> Bundle:
    """A bundle that is replaced between two of its files is read again."""
    before = folder.stat().st_ino
    try:
        return _read(folder)
    except (OSError, ValueError):
        if folder.stat().st_ino == before:
            raise
    return _read_settled(folder)


def _read(folder: Path) -> Bundle:
    written = (folder / MANIFEST).read_bytes()
    manifest = _parse_manifest(written)
    names = [DECODER, VOCABULARY, *manifest.files.keys() & {JUDGE, KINDS}]
    names += [TAGGER, TAGS] if TAGGER in manifest.files else []
    contents = {name: (folder / name).read_bytes() for name in names}
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    if manifest.encoder.file == ENCODER:
        sums[ENCODER] = sha256_of(folder / ENCODER)
    for name, found in sums.items():
        if manifest.files.get(name) != found:
            raise ValueError(f"{name} does not match its SHA-256 in {MANIFEST}")
    tokens = TypeAdapter(list[str]).validate_json(contents[VOCABULARY])
    vocabulary = Vocabulary(tokens[len(SPECIALS) :])
    tagger = kinds = None
    if TAGGER in contents:
        tags = TypeAdapter(list[TagName]).validate_json(contents[TAGS])
        tagger = Tagger(tags, _tensors(TAGGER, contents[TAGGER]))
    if KINDS in contents:
        kinds = KindClassifier(**_tensors(KINDS, contents[KINDS]))
    specs = manifest.decoder, *manifest.more_decoders
    decoders = [
        decoder_for(spec, manifest.feature_size, vocabulary, tagger).eval() for spec in specs
    ]
    torch.nn.ModuleList(decoders).load_state_dict(_tensors(DECODER, contents[DECODER]))
    judge = None
    if JUDGE in contents:
        judge = Judge.from_tensors(_tensors(JUDGE, contents[JUDGE]))
    card = (folder / CARD).read_bytes() if (folder / CARD).exists() else b""
    digest = hashlib.sha256(written + card).hexdigest()[:12]
    return Bundle(
        folder,
        manifest,
        vocabulary,
        decoders,
        judge,
        card.decode(errors="replace"),
        digest,
        tagger,
        kinds,
    )


def _tensors(name: str, data: bytes) -> dict[str, torch.Tensor]:
    tensors = safetensors.torch.load(data)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{name} holds numbers that are not finite")
    return tensors


def _parse_manifest(written: bytes) -> Manifest:
    try:
        fields = json.loads(written)
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON ({error})") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"its format is {version}, later than {FORMAT_VERSION}. Upgrade swincap")
    return Manifest.model_validate(fields)
