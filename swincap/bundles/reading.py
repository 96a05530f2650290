"""Read a bundle whole, and check it."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError

from swincap.analysis.domain import Domain
from swincap.analysis.kinds import KindClassifier
from swincap.analysis.tagger import Tagger, TagName
from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import (
    ADAPTER,
    ATTENTION,
    BASE,
    CARD,
    CONFIDENCE,
    DECODER,
    DOMAIN,
    ENCODER,
    FORMAT_VERSION,
    KINDS,
    MANIFEST,
    SPELLING,
    TAGGER,
    TAGS,
    VOCABULARY,
    WORD_CLASSIFIER,
    Head,
    Manifest,
    Summary,
)
from swincap.bundles.quantization import dequantized
from swincap.captions.confidence import ConfidenceEstimator
from swincap.decoders.factory import decoder_for
from swincap.decoders.word_classifier import WordClassifier
from swincap.encoders.weights import sha256_of
from swincap.errors import ModelError
from swincap.specs import describe
from swincap.text.spelling import Spelling
from swincap.text.vocabulary import SPECIALS, Vocabulary

Result = TypeVar("Result")


class BundleFiles:
    """The files of a bundle of any architecture, each checked against the manifest when read."""

    def __init__(self, folder: Path) -> None:
        written = (folder / MANIFEST).read_bytes()
        card = (folder / CARD).read_bytes() if (folder / CARD).exists() else b""
        self.folder, self.card = folder, card.decode(errors="replace")
        self.fields = _parse_manifest(written)
        self.head = Head.model_validate(self.fields)
        digests = (hashlib.sha256(each).hexdigest()[:12] for each in (written, written + card))
        self.summary = Summary(folder.name, self.head, *digests)

    def __contains__(self, name: str) -> bool:
        return name in self.head.files

    def path_of(self, name: str) -> Path:
        if not (file := self.folder / name).exists() and self.head.files_from:
            return self.folder.resolve().with_name(self.head.files_from) / name
        return file

    def read(self, name: str) -> bytes:
        self._check(name, hashlib.sha256(data := self.path_of(name).read_bytes()).hexdigest())
        return data

    def check_large(self, name: str, *, needed: bool = False) -> None:
        """Without holding it in memory. The manifest must list a file that is needed."""
        if needed or name in self:
            self._check(name, sha256_of(self.path_of(name)))

    def tensors(self, name: str) -> dict[str, torch.Tensor]:
        found = safetensors.torch.load(self.read(name))
        if not all(tensor.isfinite().all() for tensor in found.values()):
            raise ValueError(f"{name} holds numbers that are not finite")
        return found

    def tagger(self) -> Tagger | None:
        if TAGGER not in self:
            return None
        return Tagger(
            TypeAdapter(list[TagName]).validate_json(self.read(TAGS)), self.tensors(TAGGER)
        )

    def kinds(self) -> KindClassifier | None:
        return KindClassifier(**self.tensors(KINDS)) if KINDS in self else None

    def _check(self, name: str, found: str) -> None:
        if self.head.files.get(name) != found:
            raise ValueError(f"{name} does not match its SHA-256 in {MANIFEST}")


def read_whole(folder: Path, read: Callable[[BundleFiles], Result]) -> Result:
    """Any fault in the files becomes a `ModelError` that names it."""
    try:
        return _read_settled(Path(os.path.abspath(folder)), read)  # a link keeps its own name
    except OSError as error:
        cause = f"cannot read {Path(error.filename or folder).name}: {error.strerror}"
    except ValidationError as error:
        cause = describe(error)
    except (ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())
    raise ModelError(f"{folder} is not a usable model bundle: {cause.rstrip('.')}.")


def read_summary(folder: Path) -> Summary:
    return read_whole(folder, lambda files: files.summary)


def read_bundle(folder: Path) -> Bundle:
    """Of an attention model."""
    return read_whole(folder, _read_attention)


def _read_settled(folder: Path, read: Callable[[BundleFiles], Result]) -> Result:
    """A bundle that is replaced between two of its files is read again."""
    before = folder.stat().st_ino
    try:
        return read(BundleFiles(folder))
    except (OSError, ValueError):
        if folder.stat().st_ino == before:
            raise
    return _read_settled(folder, read)


def _read_attention(files: BundleFiles) -> Bundle:
    if files.head.architecture != ATTENTION:
        raise ModelError(
            f"{files.folder.name} is a {files.head.architecture} model, which the trainer can "
            "score but cannot adapt or join. Use one such as en or en-large."
        )
    manifest = Manifest.model_validate(files.fields)
    files.check_large(ENCODER, needed=manifest.encoder.file == ENCODER)
    files.check_large(ADAPTER)
    tagger, kinds = files.tagger(), files.kinds()

    def model(own: Manifest, prefix: str) -> Bundle:
        tokens = TypeAdapter(list[str]).validate_json(files.read(prefix + VOCABULARY))
        vocabulary = Vocabulary(tokens[len(SPECIALS) :])
        specs = own.decoder, *own.more_decoders
        decoders = [decoder_for(s, own.feature_size, vocabulary, tagger).eval() for s in specs]
        torch.nn.ModuleList(decoders).load_state_dict(dequantized(files.tensors(prefix + DECODER)))
        estimator = spelling = domain = base = word_classifier = None
        if (name := prefix + CONFIDENCE) in files:
            estimator = ConfidenceEstimator.from_tensors(files.tensors(name))
        if (name := prefix + SPELLING) in files:
            spelling = Spelling.model_validate_json(files.read(name))
        if (name := prefix + DOMAIN) in files:
            domain = Domain(**{key: value.float() for key, value in files.tensors(name).items()})
        if (name := prefix + WORD_CLASSIFIER) in files:
            word_classifier = WordClassifier(**files.tensors(name))
        if (name := prefix + BASE + MANIFEST) in files:
            base = model(Manifest.model_validate(_parse_manifest(files.read(name))), prefix + BASE)
        bundle = Bundle(
            files.folder,
            own,
            vocabulary,
            decoders,
            estimator=estimator,
            card=files.card,
            digest=files.summary.digest,
            former_digest=files.summary.former_digest,
            tagger=tagger,
            kinds=kinds,
            spelling=spelling,
            domain=domain,
            base=base,
            word_classifier=word_classifier,
        )
        return bundle.with_implied_settings() if own.format_version < 3 else bundle

    return model(manifest, "")


def _parse_manifest(written: bytes) -> Any:
    try:
        fields = json.loads(written)
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON ({error})") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"its format is {version}, later than {FORMAT_VERSION}. Upgrade swincap")
    return fields
