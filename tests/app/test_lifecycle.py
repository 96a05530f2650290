import json
import os
import shutil
import signal
import subprocess

from tests.app.protocols.route_contract import assert_problem
from tests.app.servers import PHOTO, answer_on, in_process, in_thread, refuses, under_load
from tests.conftest import BIN, eventually, run_swincap
from tests.scenes import scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest


def version(server, **query):
    return server.caption(**query).json().get("model", {}).get("version")


def test_while_loading_it_is_live_and_not_ready(tiny):
    with in_thread(model=str(tiny), start=False) as server:
        assert server.get("/health/live").status_code == 200
        assert_problem(server.get("/health"), 503, "not_ready", "loading")
        assert_problem(server.caption(), 503, "not_ready")
        server.service.start()
        eventually(server.is_ready)


def test_sigterm_under_load_drains_and_logs_only_json(tiny, tmp_path):
    with in_process(tmp_path / "log", "--model", tiny) as server, under_load(server) as responses:
        slow = server.begin(PHOTO[:100], length=len(PHOTO))
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.get("/health").status_code == 503)
        eventually(lambda: refuses(server.port))
        slow.sendall(PHOTO[100:])
        assert answer_on(slow)[1]["caption"] == sentence()
        assert server.process.wait(60) == 0
    assert {response.status_code for response in responses} == {200}
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    accepted = {line["request_id"] for line in lines if line.get("route") == "/caption"}
    answered = {response.headers["x-request-id"] for response in responses}
    assert answered < accepted and len(accepted - answered) == 1  # the slow one
    assert max(len(json.dumps(line)) for line in lines) < 400


def test_a_swap_under_load_fails_no_request(store, tiny, tmp_path):
    edit_manifest(newer := shutil.copytree(tiny, tmp_path / "newer"), version="2")
    with in_thread(store=store, model="tiny") as server, under_load(server) as responses:
        shutil.rmtree(store / "tiny")
        shutil.copytree(newer, store / "tiny")
        eventually(lambda: responses[-1].json()["model"]["version"] == "2")
        assert server.metric("swincap_model_info", name="tiny") == 1
    assert {response.status_code for response in responses} == {200}


def test_models_come_and_go_and_share_an_encoder(store, tiny):
    with in_thread(store=store, model="tiny") as server:
        shutil.copytree(tiny, store / "other")
        eventually(lambda: version(server, model="other"))
        models = server.service.registry.models
        assert models["other"].encoder is models["tiny"].encoder
        shutil.rmtree(store / "other")
        eventually(lambda: server.caption(model="other").status_code == 404)
        shutil.rmtree(store)
        assert version(server) == "1"


def test_a_corrupt_bundle_is_counted_while_the_old_one_serves(store, tiny, caplog):
    with in_thread(store=store, model="tiny") as server:
        (store / "tiny" / "decoder.safetensors").write_bytes(b"corrupt")
        eventually(lambda: server.metric("swincap_model_load_failures_total"))
        assert server.is_ready() and version(server) == "1"
        edit_manifest(store / "tiny", version="2")
        shutil.copy(tiny / "decoder.safetensors", store / "tiny")
        eventually(lambda: version(server) == "2")
    assert any("decoder.safetensors" in getattr(record, "cause", "") for record in caplog.records)


def test_a_built_in_model_with_another_encoder_loads_when_asked_for(store, tiny, monkeypatch):
    monkeypatch.setattr("swincap.bundles.store.BUILT_IN", store)
    edit_manifest(store / "tiny", encoder={"cpu_precision": "fp32"})
    (store / "tiny").rename(store / "large")
    with in_thread(model=str(tiny)) as server:
        listed = {m["name"]: m["loaded"] for m in server.get("/models").json()["models"]}
        assert listed == {"large": False, "tiny": True}
        eventually(lambda: version(server, model="large"), 300)
        assert all(model["loaded"] for model in server.get("/models").json()["models"])


def test_a_default_model_that_cannot_load_ends_the_process_with_the_cause(store):
    (store / "tiny" / "vocabulary.json").write_text("[]")
    command = [BIN / "swincap", "serve", "--port", "0", "--store", store, "--model", "tiny"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "vocabulary.json" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_pulled_model_serves_offline_with_no_cache_to_write_to(tiny, tmp_path):
    assert run_swincap("pull", tiny, "--to", tmp_path / "store").status == 0
    (tmp_path / "app").mkdir()  # a user's own package, in the working folder
    (tmp_path / "app" / "__init__.py").write_text("raise SystemExit('the wrong app')")
    flags = ["--store", "store", "--model", "tiny", "--cache-dir", os.devnull]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": os.devnull}
    with in_process(tmp_path / "log", *flags, env=offline, cwd=tmp_path) as server:
        assert server.caption().json()["caption"] == sentence()


def test_check_vets_a_bundle(store):
    assert run_swincap("models", "--check", store / "tiny").out.endswith("ok\n")
    (store / "tiny" / "decoder.safetensors").write_bytes(b"")
    done = run_swincap("models", "--check", store)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "decoder.safetensors" in done.err


def test_a_mistake_gets_one_line(server, tiny, tmp_path):
    scene().save(photo := tmp_path / "a.png")
    mistakes = {
        "no-such": ["caption", photo, "--model", "no-such"],
        "beam_size": ["caption", photo, "--model", tiny, "--beam-size", 99],
        "--nonsense": ["serve", "--nonsense"],
        "max_queue": ["serve", "--max-queue", 0],
        "absent": ["serve", "--store", tmp_path / "absent"],
        "already in use": ["serve", "--model", tiny, "--port", server.port],
    }
    for cause, arguments in mistakes.items():
        done = run_swincap(*arguments)
        assert done.status and done.err.count("\n") == 1 and cause in done.err, done.err


def test_a_dormant_model_that_cannot_load_says_so_and_harms_no_other(store, tiny, monkeypatch):
    monkeypatch.setattr("swincap.bundles.store.BUILT_IN", store)
    edit_manifest(store / "tiny", encoder={"sha256": "0" * 64})
    (store / "tiny").rename(store / "large")
    with in_thread(model=str(tiny)) as server:
        assert server.metric("swincap_model_load_failures_total") == 0
        assert_problem(server.caption(model="large"), 503, "not_ready", "did not load")
        assert version(server) == "1"
