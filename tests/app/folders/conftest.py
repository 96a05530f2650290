from pathlib import Path
from unittest import mock

import pytest

from swincap.images import open_picture
from tests.conftest import run_swincap
from tests.scenes import KINDS, scene


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/deeper").mkdir(parents=True)
    for number, kind in enumerate(KINDS):
        scene(*kind).save(f"photos/{'deeper/' * (number > 3)}{number}.PNG")
    return Path("photos")


def caption_and_watch(*arguments):
    """The run's `read` has the names of the photos that the model read."""
    with mock.patch("swincap.model.open_picture", wraps=open_picture) as reading:
        done = run_swincap("caption", *arguments)
    done.read = sorted(call.args[0].name for call in reading.call_args_list)
    return done


@pytest.fixture
def sync(photos, tiny):
    """Returns the names of the photos that it read."""

    def run(name, *more, model=tiny):
        run.last = caption_and_watch(photos, "--model", model, "-o", name, "--sync", *more)
        return run.last.read

    return run


@pytest.fixture
def caption(photos, tagged):
    """Writes sidecars."""

    def run(*flags, model=tagged):
        return caption_and_watch(photos, "--model", model, "--format", "xmp", *flags)

    return run
