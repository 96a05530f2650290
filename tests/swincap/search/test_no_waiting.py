"""Tensors on PyTorch's meta device have no values, so code that runs there never waits for one."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from swincap.decoders.factory import decoder_for
from swincap.search import beam
from swincap.search.rules import Rules
from swincap.specs import DecoderSpec, SearchSpec
from swincap.text.vocabulary import Vocabulary
from tests.tagging import NAMES, tagger_of


class NoCopiesFromTheHost(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        assert all(each.is_meta or not each.ndim for each in tensors), operation
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
def test_a_decoding_step_never_waits_for_the_device(kind, no_gradients):
    device, words = torch.device("meta"), Vocabulary("a cherry tomato man woman person . ,".split())
    spec = DecoderSpec(
        decoder=kind, hidden_size=64, memory_size=8, embedding_size=8, tag_hints=True
    )
    decoder = decoder_for(spec, 3, words, tagger_of(NAMES, torch.eye(3))).eval().to(device)
    lists = {"dangling": [4], "gendered": [[7, 8, 9]], "things": [[6, 6]], "stops": words.stops}
    rules = Rules(len(words), device, banned=[[5], [4, 6]], punctuation=words.punctuation, **lists)
    search = SearchSpec(max_length=5, gender_certainty=0.8)
    memory = decoder.memory_of(torch.empty(2, 4, 3, device=device))
    beams = beam._start([decoder], [memory], 3, torch.empty(2, len(words), device=device))
    with NoCopiesFromTheHost():
        for _ in range(search.max_length + 1):
            beams, _ = beam._advance([decoder], beams, search, rules)
    assert beams.words.shape == (2, 3, 7)
