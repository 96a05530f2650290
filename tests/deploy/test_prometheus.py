import contextlib
import json
import shutil
import subprocess

import httpx
import pytest
import yaml

from tests.app.servers import Client, free_port
from tests.conftest import ROOT, eventually

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")

FOLDER = ROOT / "deploy/prometheus"


def test_promtool_accepts_the_config_and_the_rules():
    command = ["promtool", "check", "config", FOLDER / "prometheus.yml"]
    assert "7 rules found" in subprocess.check_output(command, text=True)


@pytest.fixture
def prometheus(server, tmp_path):
    target = {"job_name": "swincap", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [target]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command.append(f"--web.listen-address=127.0.0.1:{port}")
    with subprocess.Popen(command, cwd=tmp_path) as process, Client(port) as client:
        yield client
        process.kill()


def test_each_query_of_the_dashboard_returns_numbers(server, prometheus):
    def has_numbers(query):
        server.caption()
        with contextlib.suppress(httpx.TransportError, json.JSONDecodeError):  # still starting
            answer = prometheus.get("/api/v1/query", params={"query": query}).json()
            return any(each["value"][1] != "NaN" for each in answer["data"]["result"])

    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) >= 10
    for query in queries:
        eventually(lambda query=query: has_numbers(query.replace("$__rate_interval", "1m")))


@pytest.mark.parametrize(("later", "fires"), [(1, False), (5, True)])
def test_an_alert_fires_when_the_doubtful_share_rises(tmp_path, later, fires):
    series = {"captioned": "0+10x240", "low_confidence": f"0+1x179 180+{later}x60"}
    inputs = [
        {"series": f'swincap_photos_{k}_total{{model="en"}}', "values": v}
        for k, v in series.items()
    ]
    query = 'count(ALERTS{alertname="SwincapConfidenceFalling", alertstate="firing"})'
    check = {
        "expr": query,
        "eval_time": "4h",
        "exp_samples": [{"labels": "{}", "value": 1}] * fires,
    }
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    rules = {"rule_files": [str(FOLDER / "alerts.yml")], "tests": [test]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(rules))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)
