import pytest
import torch
from hypothesis import given, settings

from swincap.decoders.factory import new_decoder
from swincap.decoders.steppers import open_stepper
from swincap.specs import DecoderSpec
from tests.decoders import FIRST_WORD, SMALL, quick, random_model, seeds, shapes

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("no_gradients")


@settings(max_examples=60)
@given(shapes, seeds)
def test_an_onnx_step_gives_what_the_decoders_own_does(shape, seed):
    decoder, features = random_model(shape, seed, photos=2)
    memory, own_step = decoder.memory_of(features), decoder.step
    stepper = open_stepper(decoder, CPU, "onnx", int8=False)
    state = decoder.start(memory, 3)
    for words in torch.randint(FIRST_WORD + 9, (3, 2, 3)):
        expected = own_step(memory, state, words)
        torch.testing.assert_close(stepper.step(memory, state, words), expected, atol=1e-4, rtol=0)
        state = expected[1]


@quick
@given(shapes, seeds)
def test_an_int8_step_is_close_to_the_decoders_own(shape, seed):
    decoder, features = random_model(shape, seed, photos=8)
    memory, words = decoder.memory_of(features), torch.randint(FIRST_WORD + 9, (8, 3))
    expected = decoder.step(memory, decoder.start(memory, 3), words)
    found = open_stepper(decoder, CPU, "onnx", int8=True).step(
        memory, decoder.start(memory, 3), words
    )
    for got, wanted in zip(found, expected, strict=True):
        assert (got - wanted).norm() <= 0.1 * wanted.norm()


@pytest.mark.parametrize("attention", ["dot", "additive"])
@pytest.mark.parametrize("width", [1, 3])
def test_int8_steps_are_the_same_to_the_bit_in_any_batch(attention, width):
    torch.manual_seed(0)
    decoder = new_decoder(DecoderSpec(attention=attention, class_hints=True), 768, 301).eval()
    decoder = open_stepper(decoder, CPU, "onnx", int8=True)

    def second_step(features, words):
        memory = decoder.memory_of(features)
        _, state, _ = decoder.step(memory, decoder.start(memory, width), words)
        return [*memory, *decoder.step(memory, state, words)]

    features, words = torch.randn(7, 49, 768), torch.randint(301, (7, width))
    alone = zip(*map(second_step, features.split(1), words.split(1)), strict=True)
    for parts, together in zip(alone, second_step(features, words), strict=True):
        assert torch.equal(torch.cat(parts), together)


@pytest.mark.parametrize("backend", ["eager", "onnx", "cuda-graph"])
def test_opening_a_stepper_leaves_the_decoder_as_it_was(backend):
    decoder, _ = random_model(SMALL, seed=0)
    before = set(vars(decoder.train()))
    open_stepper(decoder, CPU, backend, int8=True)
    assert set(vars(decoder)) == before and decoder.training and decoder.word_bias.requires_grad
