import os
import subprocess

from tests.conftest import BIN
from tests.scenes import scene


def test_captioning_writes_nothing_under_the_home_folder(tiny, tmp_path):
    (home := tmp_path / "home").mkdir()
    scene().save(photo := tmp_path / "photo.png")
    own = {"HOME": str(home), "SWINCAP_CACHE_DIR": os.environ["SWINCAP_CACHE_DIR"]}
    subprocess.run([BIN / "swincap", "caption", photo, "--model", tiny], env=own, check=True)
    assert list(home.iterdir()) == []
