import json
import os
import shutil
import subprocess

import pytest
import yaml

from app.settings import Settings
from tests.conftest import ROOT

DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()}


def compose(*flags):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")
    command = ["docker-compose", "-f", "docker-compose.yml", *flags, "--profile", "*", "config"]
    done = subprocess.run(
        [*command, "--format", "json"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout)["services"]


def settings_in(names):
    return {name.removeprefix("SWINCAP_").lower() for name in names}


def test_compose_mounts_what_exists_and_waits_out_the_deadline():
    services = compose()
    assert services.keys() == {"swincap", "replica", "proxy", "prometheus", "grafana"}
    for volume in (each for service in services.values() for each in service["volumes"]):
        assert volume["type"] == "volume" or os.path.exists(volume["source"])
    for service in (services["swincap"], services["replica"]):
        assert settings_in(service["environment"]) <= DEFAULTS.keys()
        grace = int(service["stop_grace_period"].removesuffix("s"))
        assert grace > DEFAULTS["drain_seconds"] + DEFAULTS["request_timeout"]


def test_the_gpu_override_builds_the_cuda_target():
    service = compose("-f", "deploy/compose.gpu.yml")["swincap"]
    assert f" AS {service['build']['target']}\nENV SWINCAP_DEVICE=cuda" in (
        (ROOT / "Dockerfile").read_text()
    )
    assert service["image"] != compose()["swincap"].get("image")
    assert service["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_kubernetes_probes_real_routes_and_waits_out_the_deadline(server):
    deployment, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    variables = {each["name"]: each.get("value") for each in container["env"]}
    assert settings_in(variables) <= DEFAULTS.keys()
    drain = int(variables["SWINCAP_DRAIN_SECONDS"])
    assert pod["terminationGracePeriodSeconds"] > drain + DEFAULTS["request_timeout"]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert server.get(container[probe]["httpGet"]["path"]).status_code == 200
