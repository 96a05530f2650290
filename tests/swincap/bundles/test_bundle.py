import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

from swincap import Captioner, ModelError
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text())
    for key, value in changes.items():
        manifest[key] = manifest[key] | value if isinstance(value, dict) else value
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_bundle_written_again_is_the_same(tiny, tmp_path):
    assert write_bundle(tmp_path / "again", read_bundle(tiny)).digest == read_bundle(tiny).digest


@pytest.mark.parametrize(
    "name", ["manifest.json", "decoder.safetensors", "vocabulary.json", "encoder.safetensors"]
)
@pytest.mark.parametrize(
    "damage", [lambda p: p.unlink(), lambda p: p.write_bytes(p.read_bytes()[:-9])]
)
def test_a_damaged_file_is_named(copy, name, damage):
    damage(copy / name)
    with pytest.raises(ModelError, match=name):
        read_bundle(copy)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade swincap"),
        ({"decoder": {"hidden_size": 7}}, "size mismatch"),
        ({"encoder": {"architecture": "hf-hub:someone/model"}}, "architecture"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(copy, changes, message):
    edit_manifest(copy, **changes)
    with pytest.raises(ModelError, match=message):
        read_bundle(copy)


def test_an_edited_card_is_fine_and_leaves_the_digest(tiny, copy):
    (copy / "README.md").write_text("Mine.")
    assert read_bundle(copy).digest == read_bundle(tiny).digest


def test_a_failed_write_leaves_the_good_bundle_and_nothing_else(copy):
    bundle = read_bundle(copy)
    with torch.no_grad():
        bundle.decoders[0].word_bias[0] = torch.nan
    with pytest.raises(ModelError, match="not finite"):
        write_bundle(copy, bundle, overwrite=True)
    assert read_bundle(copy).digest == bundle.digest
    assert list(copy.parent.iterdir()) == [copy]


def test_a_users_files_are_never_replaced(tiny, copy, tmp_path):
    bundle = read_bundle(tiny)
    with pytest.raises(ModelError, match="--overwrite"):
        write_bundle(copy, bundle)
    with pytest.raises(ModelError, match="not a model bundle"):
        write_bundle(tmp_path, bundle, overwrite=True)
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match=r"notes\.txt"):
        write_bundle(copy, bundle, overwrite=True)


def test_an_encoder_out_of_reach_is_named_with_the_way_around(copy, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    edit_manifest(copy, encoder={"file": None, "repository": "someone/absent", "sha256": "0" * 64})
    with pytest.raises(ModelError, match=r"someone/absent.*swincap pull"):
        Captioner.load(copy, device="cpu", cache_dir=tmp_path / "cache")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot exchange two folders")
def test_a_bundle_is_there_at_every_moment_of_its_replacement(copy, monkeypatch):
    rename = Path.rename

    def watched(path, target):
        result = rename(path, target)
        assert (copy / "manifest.json").exists()
        return result

    monkeypatch.setattr(Path, "rename", watched)
    write_bundle(copy, read_bundle(copy).with_manifest(version="2"), overwrite=True)
    assert read_bundle(copy).manifest.version == "2" and list(copy.parent.iterdir()) == [copy]


def test_it_is_replaced_also_where_folders_cannot_be_exchanged(copy, monkeypatch):
    monkeypatch.setattr("swincap.system.atomic._exchange", lambda *_: False)
    write_bundle(copy, read_bundle(copy).with_manifest(version="2"), overwrite=True)
    assert read_bundle(copy).manifest.version == "2" and list(copy.parent.iterdir()) == [copy]


def test_an_encoder_that_the_manifest_has_no_checksum_for_is_refused(copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    del manifest["files"]["encoder.safetensors"]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match=r"encoder\.safetensors does not match"):
        read_bundle(copy)
