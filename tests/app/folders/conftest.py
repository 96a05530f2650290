from pathlib import Path

import pytest

from tests.scenes import KINDS, scene


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/deeper").mkdir(parents=True)
    for number, kind in enumerate(KINDS):
        scene(*kind).save(f"photos/{'deeper/' * (number > 3)}{number}.PNG")
    return Path("photos")
