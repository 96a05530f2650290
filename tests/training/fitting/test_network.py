import math

import pytest
import torch

from swincap.decoders.logit_bias import ClassBias
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import PAD, SPECIALS, START, Vocabulary
from tests.decoders import unigram_decoder
from training.fitting.batches import pad_captions
from training.fitting.class_hints import name_classes
from training.fitting.network import Network, coverage_penalty, with_noise
from training.recipe import Recipe


def test_the_penalty_is_the_squared_error_of_each_cells_total():
    attention = torch.tensor([[[[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]]])
    assert coverage_penalty(attention, torch.tensor([[[True, True, False]]])) == 0.25


def test_noise_replaces_words_alone_at_its_rate():
    torch.manual_seed(0)
    words = torch.tensor([START, 4, 4, PAD]).repeat(5000, 1)
    noisy = with_noise(words, 0.2, 1000)
    assert torch.equal(noisy[:, [0, 3]], words[:, [0, 3]])
    assert noisy[:, 1:3].min() >= len(SPECIALS)
    assert (noisy != words)[:, 1:3].float().mean() == pytest.approx(0.2, abs=0.02)


def test_a_hint_goes_to_the_words_that_name_the_class():
    vocabulary, hints = Vocabulary(["zebra", "zebras", "dog"]), ClassBias(DecoderSpec(), 8)
    name_classes(hints, vocabulary)
    hints.classifier.bias[340] = 50  # ImageNet's zebra
    strength, _ = hints(torch.zeros(1, 4, 8), torch.zeros(len(vocabulary), 256))
    assert vocabulary.decode((strength[0] > 1).nonzero()[:, 0]) == ["zebra", "zebras"]


def test_a_captions_weight_scales_its_loss():
    network = Network(None, unigram_decoder(0.5, 0.25, 0.25), Recipe(label_smoothing=0)).eval()
    words, targets = pad_captions([[[4], [5]]])
    weights, styles, tags = torch.tensor([[1.0, 0.5]]), torch.zeros(1, 2), torch.empty(0)
    loss = network(torch.zeros(1, 4, 10), words, targets, weights, styles, tags)
    assert loss.item() == pytest.approx(1.5 * math.log(8) / 4)
