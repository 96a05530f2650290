import pytest

import swincap.bundles.store
from swincap import ModelError
from swincap.bundles.reading import read_bundle
from swincap.encoders.weights import locate
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def built_in(monkeypatch):
    monkeypatch.setattr(swincap.bundles.store, "BUILT_IN", ROOT / "model_store")


@pytest.fixture(scope="session")
def hub():
    try:
        locate(read_bundle(ROOT / "model_store/en").encoder)
    except ModelError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip("the hub cannot be reached, so there is no pretrained encoder")
