from dataclasses import replace

import pytest
import torch

from swincap.analysis.tagger import Tagger
from swincap.bundles.reading import read_bundle
from swincap.encoders.backbone import load_backbone
from training.built_in import distillation, labelling
from training.built_in.labels import TEACHERS, read_labels
from training.commands.setup import read_corpus
from training.distributed import Processes
from training.recipe import build_recipe
from training.runs.context import RunContext
from training.runs.plan import plan_run


def test_a_runs_identity_changes_with_its_tagger_kinds_and_teacher(
    tagged, tiny_recipe, data_set, cache
):
    bundle, recipe = read_bundle(tagged), build_recipe(None, tiny_recipe, {"language": "en"})
    tagger, kinds = bundle.tagger, bundle.kinds
    first = RunContext(
        Processes(torch.device("cpu")), cache, tagger=tagger, kinds=kinds, teacher=bundle
    )
    corpus = read_corpus([data_set], None, recipe, first)
    changes = [
        {"tagger": Tagger(tagger.names, tagger.tensors() | {"bias": tagger.bias + 1})},
        {"kinds": replace(kinds, bias=kinds.bias + 1)},
        {"teacher": replace(bundle, digest="another")},
        {"tagger": read_bundle(tagged).tagger},
        {},
    ]
    identities = [plan_run(corpus, recipe, replace(first, **each)).identity for each in changes]
    assert len(set(identities)) == 4 and identities[-1] == identities[-2]


def test_a_resumed_distillation_equals_an_unbroken_one(tagged, data_set, tmp_path, monkeypatch):
    monkeypatch.setattr(distillation, "_STEPS_BETWEEN_SAVES", 2)
    bundle, photos = read_bundle(tagged), sorted(data_set.parent.glob("*.png"))[:24]
    targets = torch.randn(8, 16, 64, generator=torch.Generator().manual_seed(0))

    def run(name, steps):
        left = [targets] * steps
        student, file = load_backbone(bundle.encoder), tmp_path / f"{name}.safetensors"
        return distillation.distil(student, 64, photos, lambda _: left.pop(), bundle.tagger, file)

    with pytest.raises(IndexError):
        run("killed", 2)
    torch.testing.assert_close(run("killed", 1), run("whole", 3), rtol=0, atol=0)


def test_labels_are_kept_from_a_run_that_is_still_writing(tmp_path):
    head, file = "\ufefffile,caption,confidence,model,digest,kind\n", tmp_path / "run.csv"
    for rows in ("b.jpg,A bee.,0.5,m,1,photo\nc.jpg,A c", "a.jpg,An ant.,0.4,m,1,photo\n"):
        file.write_text(head + rows, "utf-8")
        labelling.keep(file, tmp_path)
    assert [row["caption"] for row in read_labels(tmp_path, TEACHERS)] == ["An ant.", "A bee."]
