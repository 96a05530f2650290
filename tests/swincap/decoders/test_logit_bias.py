import pytest
import torch

from swincap.decoders.logit_bias import TagBias
from swincap.decoders.steppers import open_stepper
from swincap.search.beam import beam_search
from swincap.specs import SearchSpec
from swincap.text.vocabulary import Vocabulary
from tests.decoders import SMALL, unigram_decoder
from tests.tagging import NAMES, tagger_of

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.mark.parametrize("backend", ["eager", "onnx"])
def test_a_name_that_was_never_learned_is_written_whole(backend):
    vocabulary = Vocabulary(["dog", "tomato", "cherry", "avocado"])
    decoder = unigram_decoder(0.7, 0.2997, 1e-4, 1e-4, 1e-4)
    decoder.logit_bias = TagBias(SMALL, tagger_of(NAMES, 9 * torch.eye(3, 10)), vocabulary)
    decoder.logit_bias.trust.weight.zero_()
    decoder.logit_bias.trust.bias.fill_(1.85)  # enough to beat "dog", and not the end
    stepper = open_stepper(decoder, torch.device("cpu"), backend, int8=False)
    features = torch.eye(3, 10)[:, None].expand(-1, 4, -1)
    found = beam_search([stepper], features, SearchSpec(beam_size=1))
    written = [vocabulary.decode(each.hypotheses[0].words) for each in found]
    assert written == [["cherry", "tomato"], ["avocado"], ["dog"]]
