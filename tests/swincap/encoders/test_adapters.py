import pytest
import safetensors.torch
import torch

from swincap import ModelError
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from swincap.encoders.backbone import load_backbone
from swincap.encoders.weights import sha256_of
from swincap.images import read_photo
from swincap.specs import Adapter
from training.built_in.distillation import distil


def test_a_distilled_adapter_nears_its_teacher_and_travels_in_the_bundle(
    tagged, data_set, tmp_path
):
    bundle, photos = read_bundle(tagged), sorted(data_set.parent.glob("*.png"))
    smaller = bundle.encoder.preprocessing.model_copy(update={"size": 32})
    spec = bundle.encoder.model_copy(update={"preprocessing": smaller})

    @torch.no_grad()
    def features(backbone, size, paths=photos):
        return backbone(torch.stack([torch.from_numpy(read_photo(p, size).pixels) for p in paths]))

    teacher, student = load_backbone(bundle.encoder), load_backbone(spec)
    wanted, before = features(teacher, 64).mean(1), features(student, 32)
    tensors = distil(
        student,
        32,
        photos * 16,
        lambda paths: features(teacher, 64, paths),
        bundle.tagger,
        tmp_path / "run",
    )
    safetensors.torch.save_file(tensors, file := tmp_path / "learned")
    adapted = spec.model_copy(update={"adapter": Adapter(file=str(file), sha256=sha256_of(file))})
    written = write_bundle(tmp_path / "fast", bundle.with_manifest(encoder=adapted))
    file.unlink()
    after = features(load_backbone(written.encoder), 32)
    torch.testing.assert_close(after, features(student, 32), atol=1e-3, rtol=0)
    assert (after.mean(1) - wanted).norm() < (before.mean(1) - wanted).norm() / 2
    assert written.encoder.fingerprint == adapted.fingerprint != spec.fingerprint
    (written.folder / "adapter.safetensors").write_bytes(b"other")
    with pytest.raises(ModelError, match=r"adapter\.safetensors does not match"):
        read_bundle(written.folder)
