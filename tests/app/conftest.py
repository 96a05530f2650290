import shutil

import pytest

from tests.app.servers import in_thread


@pytest.fixture(scope="module")
def server(tiny):
    """With default settings, shared by a module's tests."""
    with in_thread(model=str(tiny)) as running:
        yield running


@pytest.fixture
def store(tiny, tmp_path):
    shutil.copytree(tiny, tmp_path / "store" / "tiny")
    return tmp_path / "store"
