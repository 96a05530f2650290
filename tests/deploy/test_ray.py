import contextlib
import os
import signal
import subprocess
import tempfile

import psutil
import pytest
import yaml

from tests.app.protocols.route_contract import RouteContract
from tests.app.servers import Client, free_port
from tests.conftest import BIN, ROOT, eventually
from tests.scenes import sentence

pytest.importorskip("ray")

# A cluster of this machine alone, which binds to loopback and reports to no one.
ALONE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def replicas_of(server):
    """Each replica counts its own requests, and has its own start time."""
    return {server.metric("process_start_time_seconds") for _ in range(20)}


@pytest.fixture(scope="module")
def server(tiny, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("ray"), (ROOT / "deploy/ray.yaml").read_text()
    config = yaml.safe_load(config)
    config["http_options"]["port"] = port = free_port()
    (application,) = config["applications"]
    application["args"]["model"] = str(tiny)
    application["deployments"][0]["ray_actor_options"]["num_cpus"] = 0.25
    application["deployments"][0]["autoscaling_config"]["max_replicas"] = 2
    (folder / "ray.yaml").write_text(yaml.safe_dump(config))
    with (
        tempfile.TemporaryDirectory() as short,  # a socket's path is limited to about 100 bytes
        subprocess.Popen(
            [BIN / "serve", "run", "--address", "local", "ray.yaml"],
            cwd=folder,
            env=os.environ | ALONE | {"RAY_TMPDIR": short},
        ) as process,
        Client(port) as client,
    ):
        client.process = psutil.Process(process.pid)
        try:
            eventually(lambda: process.poll() is not None or client.is_ready(), 300)
            eventually(lambda: len(replicas_of(client)) == 2, 120)
            yield client
        finally:
            for each in [*client.process.children(recursive=True), client.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()


class TestRoutes(RouteContract):
    pass


def test_service_continues_when_a_replica_is_killed(server):
    family = server.process.children(recursive=True)
    victim, _ = [each for each in family if "ServeReplica" in " ".join(each.cmdline())]
    before = replicas_of(server)
    victim.send_signal(signal.SIGKILL)
    responses = [server.caption() for _ in range(30)]
    assert [each.json()["caption"] for each in responses[5:]] == [sentence()] * 25
    eventually(lambda: replicas_of(server) - before, 300)
