import numpy as np
import onnx
import pytest
import safetensors.torch
import torch

from swincap import ModelError
from swincap.encoders.backbone import Backbone, load_backbone
from swincap.encoders.encoder import OnnxEncoder
from swincap.encoders.export import export
from swincap.encoders.families.siglip import Siglip
from swincap.encoders.weights import sha256_of
from swincap.runtime.onnx_graph import Graph
from swincap.specs import EncoderSpec, Preprocessing


def saved(architecture, size, file):
    weights = Backbone(architecture, Preprocessing(size=size)).model.state_dict()
    safetensors.torch.save_file(weights, file)
    return {"file": str(file), "sha256": sha256_of(file)}


@pytest.mark.parametrize(
    ("architecture", "size", "shape"),
    [
        ("swin_tiny_patch4_window7_224", 224, (49, 768)),
        ("swin_tiny_patch4_window7_224", 384, (144, 768)),
        ("resnet101", 448, (196, 2048)),
        ("tf_efficientnetv2_s", 224, (49, 1280)),
        ("vit_tiny_patch16_224", 224, (196, 192)),
    ],
)
@torch.no_grad()
def test_each_family_gives_a_grid_of_cells(architecture, size, shape):
    backbone = Backbone(architecture, Preprocessing(size=size)).eval()
    assert backbone(torch.zeros(1, size, size, 3, dtype=torch.uint8)).shape == (1, *shape)


@pytest.mark.parametrize(
    ("architecture", "cells"), [("swin_tiny_patch4_window7_224", 16), ("test_vit", 64)]
)
@torch.no_grad()
def test_weights_load_at_another_image_size(architecture, cells, tmp_path):
    source = saved(architecture, 224, tmp_path / "weights.safetensors")
    spec = EncoderSpec(architecture=architecture, preprocessing=Preprocessing(size=128), **source)
    assert load_backbone(spec)(torch.zeros(1, 128, 128, 3, dtype=torch.uint8)).shape[1] == cells


@pytest.mark.parametrize(("size", "tanh"), [(224, False), (128, True)])
@torch.no_grad()
def test_the_int8_swin_graph_computes_what_timm_does(size, tanh, tmp_path):
    torch.manual_seed(0)
    name, preprocessing = "swin_tiny_patch4_window7_224", Preprocessing(size=size)
    backbone = Backbone(name, preprocessing).eval()
    for key, weights in backbone.model.named_parameters():  # timm's zeros would hide a mistake
        weights += torch.randn_like(weights) * (2 if "table" in key else 0.2 * (weights.ndim == 1))
    safetensors.torch.save_file(backbone.model.state_dict(), file := tmp_path / "w.safetensors")
    source = {"file": str(file), "sha256": sha256_of(file), "tanh_gelu": tanh}
    export(
        EncoderSpec(architecture=name, preprocessing=preprocessing, **source), tmp_path / "graph"
    )
    pixels = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
    encoder = OnnxEncoder(tmp_path / "graph", "", threads=3)
    pair = encoder([pixels]), backbone(torch.from_numpy(pixels)[None])
    assert torch.equal(encoder([pixels], alone=True), pair[0])
    what_differs_by_cell = [grid - grid.mean(1) for grid in pair]
    assert torch.cosine_similarity(*what_differs_by_cell, -1).min() > 0.98


def test_weights_that_do_not_fit_are_never_filled_in_at_random(tmp_path):
    source = saved("test_resnet", 64, tmp_path / "weights.safetensors")
    with pytest.raises(ModelError, match="do not fit"):
        load_backbone(EncoderSpec(architecture="test_vit", **source))


def test_a_pickle_is_never_opened(tmp_path):
    torch.save({}, file := tmp_path / "weights.pt")
    with pytest.raises(ModelError, match="not a safetensors file"):
        load_backbone(EncoderSpec(architecture="test_vit", file=str(file), sha256=sha256_of(file)))


def test_an_export_that_computes_something_else_is_not_kept(tmp_path, monkeypatch):
    spec = EncoderSpec(
        architecture="test_vit",
        preprocessing=Preprocessing(size=64),
        **saved("test_vit", 64, tmp_path / "w"),
    )
    graph = Graph([1, 64, 64, 3], pixels="uint8")
    wrong = graph.finish(graph.op("Identity", np.ones((1, 16, 64), np.float32)))
    for writer in ("_write_int8", "_write_fp32"):
        monkeypatch.setattr(
            f"swincap.encoders.export.{writer}", lambda *given: onnx.save(wrong, given[-1])
        )
    with pytest.raises(ModelError, match="cosine"):
        export(spec, tmp_path / "graph")
    assert not (tmp_path / "graph").exists()


@torch.no_grad()
def test_the_int8_siglip_graph_gives_halved_cells_and_the_pooled_vector(tmp_path, monkeypatch):
    arguments = Siglip.arguments
    monkeypatch.setattr(
        Siglip, "arguments", lambda *a: arguments(*a) | {"embed_dim": 96, "depth": 2}
    )
    torch.manual_seed(0)
    name, preprocessing = "vit_base_patch16_siglip_224", Preprocessing(size=96)
    backbone = Backbone(name, preprocessing, "siglip").eval()
    for weights in backbone.parameters():
        weights += torch.randn_like(weights) * (0.2 if weights.ndim == 1 else 0.1)
    spec = EncoderSpec(architecture=name, preprocessing=preprocessing, file="-", sha256="0" * 64)
    onnx.save(backbone.family.int8_graph(backbone.model, spec), tmp_path / "graph")
    pixels = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    pair = OnnxEncoder(tmp_path / "graph", "")([pixels]), backbone(torch.from_numpy(pixels)[None])
    assert pair[0].shape == (1, 3 * 3 + 1, 96)
    assert torch.cosine_similarity(*(grid - grid.mean(1) for grid in pair), -1).min() > 0.98
