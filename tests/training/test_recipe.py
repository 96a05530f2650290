import pytest

from swincap.bundles.reading import read_bundle
from swincap.errors import InvalidOptionError
from tests.conftest import ROOT
from training.recipe import Recipe, build_recipe


def test_a_setting_may_be_typed_in_any_case():
    recipe = Recipe(language="VI", decoder="LSTM", schedule="Warm_Restarts")
    assert (recipe.language, recipe.decoder, recipe.schedule) == ("vi", "lstm", "warm-restarts")


def test_init_takes_the_short_name_of_the_models_own_encoder():
    en = read_bundle(ROOT / "model_store/en")
    assert build_recipe(None, None, {"encoder": "swin-t"}, en) == build_recipe(None, None, {}, en)
    with pytest.raises(InvalidOptionError, match="own encoder"):
        build_recipe(None, None, {"encoder": "swin-t-1k"}, en)


def test_init_says_what_it_overrides_in_a_recipe(tiny, caplog):
    assert build_recipe("swin-noise", None, {}, read_bundle(tiny)).layers == 1
    assert "own layers (1), and not the recipe's (2)" in caplog.text
