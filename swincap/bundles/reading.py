"""Read a bundle whole, and check it."""

import hashlib
import json
import os
from pathlib import Path

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError

from swincap.bundles.bundle import Bundle, Summary, info_of
from swincap.bundles.manifest import (
    ADAPTER,
    BASE,
    CARD,
    DECODER,
    DOMAIN,
    ENCODER,
    FORMAT_VERSION,
    JUDGE,
    KINDS,
    MANIFEST,
    SPELLING,
    TAGGER,
    TAGS,
    VOCABULARY,
    Manifest,
)
from swincap.captions.confidence import Judge
from swincap.captions.domain import Domain
from swincap.decoders.factory import decoder_for
from swincap.encoders.weights import sha256_of
from swincap.errors import ModelError
from swincap.specs import describe
from swincap.tags.kinds import KindClassifier
from swincap.tags.tagger import Tagger, TagName
from swincap.text.spelling import Spelling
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


def read_summary(folder: Path) -> Summary:
    manifest, _, digest, _ = _read_head(folder)
    return Summary(manifest, info_of(folder, manifest, digest))


def _read_head(folder: Path) -> tuple[Manifest, str, str, str]:
    """The manifest, the card, the digest, and the former digest, which covered the card too."""
    written = (folder / MANIFEST).read_bytes()
    card = (folder / CARD).read_bytes() if (folder / CARD).exists() else b""
    digest, former = (hashlib.sha256(each).hexdigest()[:12] for each in (written, written + card))
    return _parse_manifest(written), card.decode(errors="replace"), digest, former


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
    manifest, card, digest, former = _read_head(folder)

    def check(name: str, found: str) -> None:
        if manifest.files.get(name) != found:
            raise ValueError(f"{name} does not match its SHA-256 in {MANIFEST}")

    def read(name: str) -> bytes:
        if not (file := folder / name).exists() and manifest.files_from:
            file = folder.resolve().with_name(manifest.files_from) / name
        check(name, hashlib.sha256(data := file.read_bytes()).hexdigest())
        return data

    def tensors(name: str) -> dict[str, torch.Tensor]:
        found = safetensors.torch.load(read(name))
        if not all(tensor.isfinite().all() for tensor in found.values()):
            raise ValueError(f"{name} holds numbers that are not finite")
        return found

    if manifest.encoder.file == ENCODER:
        check(ENCODER, sha256_of(folder / ENCODER))
    if ADAPTER in manifest.files:
        read(ADAPTER)
    tagger = kinds = None
    if TAGGER in manifest.files:
        tagger = Tagger(TypeAdapter(list[TagName]).validate_json(read(TAGS)), tensors(TAGGER))
    if KINDS in manifest.files:
        kinds = KindClassifier(**tensors(KINDS))

    def model(own: Manifest, prefix: str) -> Bundle:
        tokens = TypeAdapter(list[str]).validate_json(read(prefix + VOCABULARY))
        vocabulary = Vocabulary(tokens[len(SPECIALS) :])
        specs = own.decoder, *own.more_decoders
        decoders = [decoder_for(s, own.feature_size, vocabulary, tagger).eval() for s in specs]
        torch.nn.ModuleList(decoders).load_state_dict(tensors(prefix + DECODER))
        judge = spelling = domain = base = None
        if (name := prefix + JUDGE) in manifest.files:
            judge = Judge.from_tensors(tensors(name))
        if (name := prefix + SPELLING) in manifest.files:
            spelling = Spelling.model_validate_json(read(name))
        if (name := prefix + DOMAIN) in manifest.files:
            domain = Domain(**{key: value.float() for key, value in tensors(name).items()})
        if (name := prefix + BASE + MANIFEST) in manifest.files:
            base = model(_parse_manifest(read(name)), prefix + BASE)
        shared = card, digest, tagger, kinds
        return Bundle(
            folder, own, vocabulary, decoders, judge, *shared, spelling, domain, base, former
        )

    return model(manifest, "")


def _parse_manifest(written: bytes) -> Manifest:
    try:
        fields = json.loads(written)
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON ({error})") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"its format is {version}, later than {FORMAT_VERSION}. Upgrade swincap")
    return Manifest.model_validate(fields)
