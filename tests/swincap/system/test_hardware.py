import pytest
import torch

from swincap import InvalidOptionError
from swincap.captioner import load_model
from swincap.captions.options import Options
from swincap.images import read_photo
from swincap.model import caption_batch
from swincap.system.hardware import pick_device
from tests.scenes import KINDS, scene, sentence


def test_a_gpu_that_runs_no_kernel_is_not_picked(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert pick_device("auto").type == "cpu"
    with pytest.raises(InvalidOptionError, match="no kernel image"):
        pick_device("cuda")


def test_a_batch_that_does_not_fit_is_halved(tiny, monkeypatch):
    model = load_model(tiny)
    caption = model.caption

    def two_at_most(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return caption(batch)

    monkeypatch.setattr(model, "caption", two_at_most)
    results = caption_batch(model, [read_photo(scene(*kind), 64) for kind in KINDS], Options())
    assert [each.caption for each in results] == [sentence(*kind) for kind in KINDS]
