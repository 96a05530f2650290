"""A model on disk: a folder that is read whole and checked, and written all or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from pydantic import TypeAdapter, ValidationError

from swincap.decoder import Decoder
from swincap.errors import ModelError
from swincap.manifest import FORMAT_VERSION, EncoderSpec, Manifest, describe
from swincap.result import ModelInfo
from swincap.text import SPECIALS, Vocabulary
from swincap.weights import sha256_of

MANIFEST = "manifest.json"
DECODER = "decoder.safetensors"
VOCABULARY = "vocabulary.json"
ENCODER = "encoder.safetensors"
CARD = "README.md"  # has no checksum, so that its owner can edit it


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    vocabulary: Vocabulary
    decoder: Decoder
    card: str
    digest: str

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


def read_bundle(folder: Path) -> Bundle:
    try:
        return _read(Path(os.path.abspath(folder)))  # a link keeps its own name
    except OSError as error:
        cause = f"cannot read {Path(error.filename or folder).name}: {error.strerror}"
    except ValidationError as error:
        cause = describe(error)
    except (ValueError, RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())
    raise ModelError(f"{folder} is not a usable model bundle: {cause.rstrip('.')}.")


def _read(folder: Path) -> Bundle:
    written = (folder / MANIFEST).read_bytes()
    manifest = _parse_manifest(written)
    contents = {name: (folder / name).read_bytes() for name in (DECODER, VOCABULARY)}
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    if manifest.encoder.file == ENCODER:
        sums[ENCODER] = sha256_of(folder / ENCODER)
    for name, found in sums.items():
        if manifest.files.get(name) != found:
            raise ValueError(f"{name} does not match its SHA-256 in {MANIFEST}")
    tokens = TypeAdapter(list[str]).validate_json(contents[VOCABULARY])
    vocabulary = Vocabulary(tokens[len(SPECIALS) :])
    weights = safetensors.torch.load(contents[DECODER])
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError(f"{DECODER} holds numbers that are not finite")
    decoder = Decoder(manifest.decoder, manifest.feature_size, len(vocabulary))
    decoder.load_state_dict(weights)
    card = (folder / CARD).read_bytes() if (folder / CARD).exists() else b""
    digest = hashlib.sha256(written + card).hexdigest()[:12]
    return Bundle(
        folder, manifest, vocabulary, decoder.eval(), card.decode(errors="replace"), digest
    )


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
    others = {path.name for path in folder.iterdir()} - {
        MANIFEST,
        DECODER,
        VOCABULARY,
        ENCODER,
        CARD,
    }
    if others - {".DS_Store"}:
        raise ModelError(f"Replacing {folder} would delete {max(others)} in it. Move that first.")


def write_bundle(
    folder: Path,
    manifest: Manifest,
    vocabulary: Vocabulary,
    decoder: Decoder,
    card: str,
    *,
    encoder_file: Path | None = None,
    overwrite: bool = False,
) -> Bundle:
    """`encoder_file` is copied inside, so that the bundle needs nothing else."""
    check_target(folder, overwrite=overwrite)
    target = folder.resolve()
    staging = target.with_name(f".{target.name}.{uuid.uuid4().hex}")  # stores skip hidden folders
    staging.mkdir(parents=True)
    try:
        halves = {k: v.detach().cpu().half().contiguous() for k, v in decoder.state_dict().items()}
        (staging / DECODER).write_bytes(safetensors.torch.save(halves))
        tokens = json.dumps([*SPECIALS, *vocabulary.words], ensure_ascii=False, indent=0)
        (staging / VOCABULARY).write_text(tokens + "\n", encoding="utf-8")
        encoder = manifest.encoder
        if encoder_file:
            shutil.copyfile(encoder_file, staging / ENCODER)
            encoder = encoder.model_copy(update={"file": ENCODER})
        files = {path.name: sha256_of(path) for path in sorted(staging.iterdir())}
        manifest = manifest.model_copy(update={"encoder": encoder, "files": files})
        (staging / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (staging / CARD).write_text(card, encoding="utf-8")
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
