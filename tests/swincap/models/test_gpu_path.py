"""The GPU path in half precision, on a CPU that keeps a GPU's rules about devices."""

from dataclasses import replace
from unittest import mock

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from swincap.analysis.domain import Domain
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from swincap.captions.confidence import ConfidenceEstimator
from swincap.captions.options import Options
from swincap.decoders.factory import decoder_for
from swincap.model import caption_batch, checked, prepare
from swincap.models.factory import open_model
from swincap.models.host import Host
from tests.scenes import scene, sentence
from tests.tiny_vlm import QUESTION, reply

GPU, CPU = torch.device("cuda"), torch.device("cpu")


def is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def names_a_device(value):
    return isinstance(value, torch.device | str) and str(value) in ("cpu", "cuda")


class PretendGpu(TorchFunctionMode):
    """Memory that would be a GPU's is marked, and may not meet the CPU's in one operation."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
        on_gpu = any(map(is_on_gpu, tensors))
        if name == "__get__" and on_gpu and function.__self__.__name__ in ("device", "is_cuda"):
            return GPU if function.__self__.__name__ == "device" else True
        if name in ("device", "_parse_to", "__set__", "_has_compatible_shallow_copy_type"):
            return function(*args, **kwargs)
        assert not (name in ("numpy", "__array__") and on_gpu), "NumPy cannot read a GPU's memory"
        if name in ("__getitem__", "__setitem__", "copy_"):  # a GPU takes the CPU's indices
            assert name == "copy_" or is_on_gpu(args[0]) or not on_gpu, f"two devices in {name}"
        else:
            on_cpu = any(each.ndim and not is_on_gpu(each) for each in tensors)
            assert not (on_gpu and on_cpu), f"two devices in {name}"
        targets = [CPU] if name == "cpu" else [torch.device(e) for e in leaves if names_a_device(e)]
        args, kwargs = tree_map(lambda e: CPU if names_a_device(e) else e, (args, kwargs))
        result = function(*args, **kwargs)
        if targets and on_gpu != (targets[0].type == "cuda"):
            result, on_gpu = result.clone(), not on_gpu
        for each in tree_leaves(result):
            if on_gpu and isinstance(each, torch.Tensor):
                each.untyped_storage().on_gpu = True
        return result


def test_the_pretence_refuses_what_a_gpu_would():
    with PretendGpu():
        there, here = torch.ones(2).to(GPU), torch.ones(2)
        assert (there + 1).device == GPU and (there.cpu() + here).device == CPU
        for mistake in (lambda: there + here, there.numpy, lambda: here[there.long()]):
            with pytest.raises(AssertionError):
                mistake()


@pytest.fixture
def with_everything(tagged, tmp_path):
    """Logit biases, penalties, trimming, an estimator, and a base that takes every photo."""
    bundle, width = read_bundle(tagged), 64
    spec = bundle.manifest.decoder.model_copy(update={"tag_hints": True})
    decoder = decoder_for(spec, width, bundle.vocabulary, bundle.tagger)
    decoder.load_state_dict(bundle.decoders[0].state_dict(), strict=False)
    torch.nn.init.zeros_(decoder.logit_bias.topic.weight)
    rules = {"caution": 1.0, "trim_endings": True, "name_once": True, "gender_certainty": 0.8}
    search = bundle.manifest.search.model_copy(update=rules)
    zeros, one = torch.zeros(width), torch.ones(1, width)
    ranks = torch.zeros(10 + width + len(bundle.vocabulary))
    estimator = ConfidenceEstimator(zeros, one, ranks, torch.zeros(width + 1), torch.ones(2))
    base = replace(bundle, decoders=[decoder], estimator=estimator)
    base = base.with_manifest(decoder=spec, search=search)
    domain = Domain(zeros, one, torch.tensor(2.0), torch.zeros(width + 1))
    return write_bundle(tmp_path / "all", replace(bundle, base=base, domain=domain)).folder


def on_the_gpu(folder, cache, pictures, options):
    with PretendGpu(), mock.patch.object(torch.backends.cudnn, "is_acceptable", lambda _: False):
        model = checked(open_model(folder, Host(GPU, cache, banned_words="on a")))
        photos = [prepare(model, each, options) for each in pictures]
        assert model.encoder([photos[0].pixels]).dtype == torch.float16
        return caption_batch(model, photos, options)


def test_an_attention_model(with_everything, cache):
    pictures = [scene("red"), scene("blue", "right"), scene("green")]
    results = on_the_gpu(with_everything, cache, pictures, Options(tags=2, num_captions=2))
    expected = [sentence("red"), sentence("blue", "right"), "A drawing of an avocado."]
    assert [each.caption for each in results] == expected
    assert all(each.tokens[0].box and each.tags[0].box and each.alternatives for each in results)


def test_a_vision_language_model(tiny_vlm, cache):
    options = Options(prompt=QUESTION, tags=1)
    results = on_the_gpu(tiny_vlm, cache, [scene("red"), scene("blue")], options)
    assert [each.caption for each in results] == [reply("red"), reply("blue")]
    assert all(each.tokens[0].box and each.tags[0].box for each in results)
