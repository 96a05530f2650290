from swincap.encoders.families import PRETRAINED
from swincap.specs import EncoderSpec
from training.recipe import Recipe
from training.runs.terms import encoder_terms


def test_every_encoder_with_a_short_name_has_its_licence_named():
    for each in PRETRAINED.values():
        spec = EncoderSpec(architecture="any", repository=each.repository, sha256="0" * 64)
        assert encoder_terms(spec, Recipe()).startswith(("MIT", "Apache-2.0")), each.repository
