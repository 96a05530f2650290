import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT

OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_captions_beside_a_users_own_app_package(source, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, source(tmp_path))
    (work / "app").mkdir(parents=True)
    (work / "app/__init__.py").write_text("raise SystemExit('the wrong app')")
    there = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert " cat" in run(site / "bin/swincap", "caption", site / "app/samples/cat.jpg", **there)
    where = "import swincap.bundles.store; print(swincap.bundles.store.find_model('vi'))"
    assert run(sys.executable, "-c", where, **there).strip() == str(site / "model_store/vi")
    for needed in (
        "app/web/page.js",
        "training/recipes/adapt.toml",
        "training/runs/templates/card.md",
    ):
        assert (site / needed).is_file()
