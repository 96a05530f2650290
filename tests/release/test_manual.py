import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from app.api import create_app
from app.problems import STATUS
from app.service import Service
from app.settings import Settings
from tests.app.folders.programs import needs_exiftool
from tests.app.servers import in_thread
from tests.conftest import BIN, ROOT, eventually
from training.recipe import Recipe

README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@needs_exiftool
@pytest.mark.usefixtures("hub")
def test_the_readmes_examples_run(tmp_path):
    """The test's own server stands in for `make run`, and its environment for `.venv`."""
    photos = shutil.copytree(ROOT / "app/samples", tmp_path / "app/samples")
    shutil.copytree(photos, tmp_path / "photos")
    (tmp_path / "photos/captions.csv").write_text(*blocks("csv"))
    (store := tmp_path / "models").mkdir()
    there = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}}
    answers = []
    with in_thread(store=store) as server:
        for line in "".join(blocks("sh")).splitlines():
            if line.startswith(("make ", "docker ", "source ", "swincap serve")):
                continue
            if "model=mine" in line:
                eventually(lambda: "mine" in server.service.registry.models)
            line = line.replace("localhost:8000", f"127.0.0.1:{server.port}")
            output = subprocess.check_output(line, shell=True, **there)
            answers += [json.loads(output)] if line.startswith("curl") else []
    (shown,) = map(json.loads, blocks("json"))
    first, adapted = answers
    assert (shown.keys(), shown["model"]) == (first.keys(), first["model"])
    assert "cat" in first["caption"] and shown["tags"][0]["name"] == first["tags"][0]["name"]
    assert shown["tokens"][0].keys() == first["tokens"][0].keys()
    assert shown["confidence"] == pytest.approx(first["confidence"], abs=0.1)
    assert adapted["model"]["name"] == "mine"
    assert adapted["caption"].lower().strip(".") in blocks("csv")[0].lower()
    assert (tmp_path / "captions.csv").read_text().count(".jpg") == 4
    subprocess.run([sys.executable, "-c", *blocks("python")], check=True, **there)
    assert (tmp_path / "looked.png").exists()


def test_the_manual_has_every_setting_route_and_code():
    for settings, name in ((Settings, "deployment.md"), (Recipe, "training.md")):
        flags = {f"--{field.replace('_', '-')}" for field in settings.model_fields}
        assert flags - set(re.findall(r"--[a-z-]+", page(name))) == set()
    service = Service(Settings())
    routes = create_app(service).openapi()["paths"]
    service.close()
    assert [each for each in [*routes, *STATUS] if f"{each}`" not in page("api.md")] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", file.read_text("utf-8")):
        target = file.parent / path if path else file
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
