import logging

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.settings import Settings
from tests.app.protocols.route_contract import RouteContract, assert_problem
from tests.app.servers import PHOTO, answer_on, in_thread
from tests.swincap.test_images import mutated_images


class TestRoutes(RouteContract):
    pass


def test_metrics_count_each_stage_and_take_no_label_from_a_client(server):
    before = server.metric("swincap_requests_total", route="/caption", status="200")
    server.caption()
    server.get("/made-up")
    assert server.metric("swincap_requests_total", route="/caption", status="200") == before + 1
    for stage in ("upload", "decode", "queue", "encode", "search"):
        assert server.metric("swincap_stage_duration_seconds_count", stage=stage) > 0
    assert "made-up" not in server.get("/metrics").text


def test_a_request_id_is_echoed_only_if_it_is_plain(server, caplog):
    caplog.set_level(logging.INFO, "app")
    assert (
        server.get("/models", headers={"x-request-id": "abc-1"}).headers["x-request-id"] == "abc-1"
    )
    assert server.get("/models", headers={"x-request-id": 'a"b'}).headers["x-request-id"].isalnum()
    assert "abc-1" in [getattr(record, "request_id", None) for record in caplog.records]


def test_a_key_guards_all_but_health_and_metrics(tiny):
    with in_thread(model=str(tiny), api_key="sesame\n") as server:
        for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": b"Bearer \xff"}):
            for method, route in (
                ("POST", "/caption"),
                ("POST", "/caption/batch"),
                ("GET", "/models"),
            ):
                assert_problem(server.request(method, route, headers=headers), 401, "unauthorized")
        assert answer_on(server.begin(b"", length=10**7))[0] == 401  # with the body unread
        key = {"authorization": "bearer sesame"}
        assert server.post("/caption", content=PHOTO, headers=key).status_code == 200
        assert all(
            server.get(r).status_code == 200 for r in ("/health", "/health/live", "/metrics")
        )


def test_cors_is_off_until_origins_are_given(server, tiny):
    allowed, origin = "access-control-allow-origin", {"origin": "https://b.example"}
    assert allowed not in server.get("/models", headers=origin).headers
    origins = "https://a.example, https://b.example/"
    with in_thread(model=str(tiny), cors_origins=origins, api_key="k") as open_server:
        asking = origin | {"access-control-request-method": "POST"}
        assert open_server.options("/caption", headers=asking).status_code == 200
        assert open_server.post("/caption", headers=origin).headers[allowed] == origin["origin"]
        assert (
            allowed
            not in open_server.get("/health", headers={"origin": "https://c.example"}).headers
        )


def test_variables_as_compose_and_kubernetes_set_them(monkeypatch):
    monkeypatch.setenv("SWINCAP_PORT", "tcp://swincap:80")
    monkeypatch.setenv("SWINCAP_API_KEY", "")
    monkeypatch.setenv("SWINCAP_LOG_LEVEL", "WARNING")
    assert (Settings().port, Settings().api_key, Settings().log_level) == (8000, None, "warning")


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=150)
@given(mutated_images())
def test_a_mutated_image_never_gets_a_5xx(server, data):
    assert server.caption(data).status_code in (200, 413, 415, 422)


@pytest.fixture(scope="module")
def cases(server):
    api = schemathesis.openapi.from_url(f"{server.base_url}/openapi.json")
    modes = schemathesis.GenerationMode
    return api.as_strategy(generation_mode=modes.POSITIVE) | api.as_strategy(
        generation_mode=modes.NEGATIVE
    )


@settings(max_examples=400, suppress_health_check=list(HealthCheck))
@given(strategies.data())
def test_generated_requests_get_documented_answers_and_no_5xx(cases, data):
    case = data.draw(cases)
    conformance = [checks.status_code_conformance, checks.response_schema_conformance]
    case.call_and_validate(checks=[not_a_server_error, *conformance])
