"""A model on disk: a folder that is read whole and checked, and written all or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError

from swincap.confidence import Judge
from swincap.decoder import Decoder
from swincap.errors import ModelError
from swincap.lstm import LstmDecoder
from swincap.manifest import (
    BUNDLE_FILES,
    CARD,
    DECODER,
    ENCODER,
    FORMAT_VERSION,
    JUDGE,
    MANIFEST,
    VOCABULARY,
    DecoderSpec,
    EncoderSpec,
    Manifest,
    describe,
)
from swincap.result import ModelInfo
from swincap.text import SPECIALS, Vocabulary
from swincap.transformer import TransformerDecoder
from swincap.weights import sha256_of


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    vocabulary: Vocabulary
    decoders: list[Decoder]  # several in an ensemble
    judge: Judge | None = None
    card: str = ""
    digest: str = ""

    def with_manifest(self, **changes: object) -> "Bundle":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    @property
    def info(self) -> ModelInfo:
        version, language = self.manifest.version, self.manifest.language
        return ModelInfo(
            name=self.folder.name, version=version, digest=self.digest, language=language
        )

    @property
    def encoder(self) -> EncoderSpec:
        """The manifest's, with a file inside the bundle given by its full path."""
        spec = self.manifest.encoder
        return spec.model_copy(update={"file": str(self.folder / spec.file)}) if spec.file else spec


def new_decoder(spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> Decoder:
    kind = TransformerDecoder if spec.decoder == "transformer" else LstmDecoder
    return kind(spec, feature_size, vocabulary_size)


def read_bundle(folder: Path) -> Bundle:
    try:
        return _read(Path(os.path.abspath(folder)))  # a link keeps its own name
    except OSError as error:
        cause = f"cannot read {Path(error.filename or folder).name}: {error.strerror}"
    except ValidationError as error:
        cause = describe(error)
    except (ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())
    raise ModelError(f"{folder} is not a usable model bundle: {cause.rstrip('.')}.")


def _read(folder: Path) -> Bundle:
    written = (folder / MANIFEST).read_bytes()
    manifest = _parse_manifest(written)
    names = [DECODER, VOCABULARY, *manifest.files.keys() & {JUDGE}]
    contents = {name: (folder / name).read_bytes() for name in names}
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    if manifest.encoder.file == ENCODER:
        sums[ENCODER] = sha256_of(folder / ENCODER)
    for name, found in sums.items():
        if manifest.files.get(name) != found:
            raise ValueError(f"{name} does not match its SHA-256 in {MANIFEST}")
    tokens = TypeAdapter(list[str]).validate_json(contents[VOCABULARY])
    vocabulary = Vocabulary(tokens[len(SPECIALS) :])
    specs = manifest.decoder, *manifest.more_decoders
    decoders = [new_decoder(spec, manifest.feature_size, len(vocabulary)).eval() for spec in specs]
    torch.nn.ModuleList(decoders).load_state_dict(_tensors(DECODER, contents[DECODER]))
    judge = None
    if JUDGE in contents:
        judge = Judge(**{k: v.float() for k, v in _tensors(JUDGE, contents[JUDGE]).items()})
    card = (folder / CARD).read_bytes() if (folder / CARD).exists() else b""
    digest = hashlib.sha256(written + card).hexdigest()[:12]
    return Bundle(
        folder, manifest, vocabulary, decoders, judge, card.decode(errors="replace"), digest
    )


def _tensors(name: str, data: bytes) -> dict[str, torch.Tensor]:
    tensors = safetensors.torch.load(data)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{name} holds numbers that are not finite")
    return tensors


def _halved(tensors: dict[str, torch.Tensor]) -> bytes:
    halves = {k: v.half() if v.is_floating_point() else v for k, v in tensors.items()}
    return safetensors.torch.save({k: v.cpu().contiguous() for k, v in halves.items()})


def _parse_manifest(written: bytes) -> Manifest:
    try:
        fields = json.loads(written)
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON ({error})") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"its format is {version}, later than {FORMAT_VERSION}. Upgrade swincap")
    return Manifest.model_validate(fields)


def check_target(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where writing a bundle would destroy something."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} exists and is not a model bundle. Choose another place.")
    if not overwrite:
        raise ModelError(f"{folder} holds a model already. Choose another place, or --overwrite.")
    others = {path.name for path in folder.iterdir()} - {MANIFEST, CARD, *BUNDLE_FILES}
    if others - {".DS_Store"}:
        raise ModelError(f"Replacing {folder} would delete {max(others)} in it. Move that first.")


def write_bundle(folder: Path, bundle: Bundle, *, overwrite: bool = False) -> Bundle:
    """An encoder that is a file, not the hub's, is copied inside, so that the folder can move."""
    check_target(folder, overwrite=overwrite)
    target = folder.resolve()
    staging = target.with_name(f".{target.name}.{uuid.uuid4().hex}")  # stores skip hidden folders
    staging.mkdir(parents=True)
    try:
        (staging / DECODER).write_bytes(_halved(torch.nn.ModuleList(bundle.decoders).state_dict()))
        if bundle.judge:
            (staging / JUDGE).write_bytes(_halved(vars(bundle.judge)))
        tokens = json.dumps([*SPECIALS, *bundle.vocabulary.words], ensure_ascii=False, indent=0)
        (staging / VOCABULARY).write_text(tokens + "\n", encoding="utf-8")
        encoder = bundle.encoder
        if encoder.file:
            shutil.copyfile(encoder.file, staging / ENCODER)
            encoder = encoder.model_copy(update={"file": ENCODER})
        files = {path.name: sha256_of(path) for path in sorted(staging.iterdir())}
        manifest = bundle.manifest.model_copy(update={"encoder": encoder, "files": files})
        (staging / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (staging / CARD).write_text(bundle.card, encoding="utf-8")
        read_bundle(staging)
        _put_in_place(staging, target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return read_bundle(folder)


def _put_in_place(staging: Path, target: Path) -> None:
    for path in staging.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    previous = staging.with_name(f"{staging.name}.previous")
    if target.exists():
        target.rename(previous)
    staging.rename(target)
    shutil.rmtree(previous, ignore_errors=True)
