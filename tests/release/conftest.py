import pytest

import swincap.store
from swincap import ModelError
from swincap.bundle import read_bundle
from swincap.weights import locate
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def built_in(monkeypatch):
    monkeypatch.setattr(swincap.store, "BUILT_IN", ROOT / "model_store")


@pytest.fixture(scope="session")
def hub():
    try:
        locate(read_bundle(ROOT / "model_store/en").encoder)
    except ModelError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip("the hub cannot be reached, so there is no pretrained encoder")
