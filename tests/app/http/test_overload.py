import asyncio
import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from benchmarks import load
from tests.app.protocols.route_contract import assert_problem
from tests.app.servers import PHOTO, Gate, answer_on, in_process, in_thread
from tests.conftest import eventually
from tests.scenes import KINDS, encoded, scene, sentence
from tests.swincap.test_images import png_declaring

MIB = 2**20


@pytest.fixture
def serve(tiny):
    with contextlib.ExitStack() as stack:
        yield lambda **flags: stack.enter_context(in_thread(model=str(tiny), threads=1, **flags))


def queued(server, count):
    eventually(lambda: server.metric("swincap_queue_depth") == count)


def pile_up(server, gate, photos):
    """One photo holds the worker while the rest are decoded and wait."""
    connections = [server.begin(photos[0])]
    eventually(lambda: gate.calls)
    connections += [server.begin(photo) for photo in photos[1:]]
    eventually(lambda: server.service.waiting == len(photos) - 1)
    return connections


def test_what_arrives_while_busy_is_searched_as_one_batch(serve):
    gate = Gate(server := serve())
    connections = pile_up(server, gate, [encoded(scene(*kind)) for kind in KINDS])
    gate.open.set()
    assert [answer_on(each)[1]["caption"] for each in connections] == [sentence(*k) for k in KINDS]
    assert server.metric("swincap_batch_size_count") == 1


def test_only_a_photo_with_none_waiting_gets_all_the_cores(serve):
    gate = Gate(server := serve())
    connections = pile_up(server, gate, [PHOTO] * 4)
    gate.open.set()
    assert [answer_on(each)[0] for each in connections] == [200] * 4
    assert gate.alone == [True, False, False, True]


def test_requests_with_different_options_and_bad_ones_do_not_disturb_each_other(serve):
    server = serve()
    cases = [(PHOTO, 1), (PHOTO, 12), (PHOTO[:99], 12), (PHOTO, 3)] * 8
    alone = [server.caption(data, max_length=n).json().get("caption") for data, n in cases[:4]]
    with ThreadPoolExecutor(16) as pool:
        together = pool.map(lambda case: server.caption(case[0], max_length=case[1]), cases)
        assert [response.json().get("caption") for response in together] == alone * 8


def test_a_full_queue_refuses_before_the_body_and_then_recovers(serve):
    gate = Gate(server := serve(max_queue=3))
    connections = pile_up(server, gate, [PHOTO] * 3)
    assert answer_on(server.begin(b"", length=MIB))[1]["code"] == "overloaded"
    assert server.caption().headers["retry-after"] == "1"
    assert server.get("/health/live").status_code == 200
    gate.open.set()
    assert [answer_on(each)[0] for each in connections] == [200] * 3
    assert server.caption().status_code == 200


def test_work_is_dropped_when_its_client_leaves(serve):
    gate = Gate(server := serve())
    for connection in pile_up(server, gate, [PHOTO] * 30):
        connection.close()
    queued(server, 0)
    gate.open.set()
    assert server.caption().status_code == 200
    assert len(gate.calls) == 2
    assert server.metric("swincap_requests_total", status="499") == 30
    assert server.metric("swincap_upload_bytes") == 0


def test_clients_that_have_just_left_do_not_fill_the_queue(tiny, tmp_path):
    (photo,) = load.photos(1)

    async def after_a_crowd(port):
        await asyncio.gather(*(load.send(port, photo, hang_up=True) for _ in range(200)))
        return await load.send(port, photo)

    with in_process(tmp_path / "log", "--model", tiny) as server:
        assert [asyncio.run(after_a_crowd(server.port)).status for _ in range(5)] == [200] * 5


def test_work_is_dropped_at_its_deadline(serve):
    gate = Gate(server := serve(request_timeout=1))
    for _ in range(2):
        assert_problem(server.caption(), 504, "deadline")
    eventually(lambda: not server.service.waiting)
    assert gate.calls == [1]  # the second left the queue without being encoded
    gate.open.set()
    eventually(lambda: server.caption().status_code == 200)


def test_stalled_uploads_take_no_place_and_time_out(serve):
    server = serve(max_queue=2, upload_timeout=1)
    stalled = [server.begin(PHOTO[:50], length=60 * MIB) for _ in range(40)]
    assert server.caption().status_code == 200
    assert {answer_on(each)[1]["code"] for each in stalled} == {"upload_timeout"}
    assert server.metric("swincap_upload_bytes") == 0


def test_an_upload_that_trickles_ends_at_the_deadline(serve):
    connection = serve(request_timeout=0.5).begin(b"", length=MIB)
    for _ in range(10):
        connection.sendall(b"x")
        time.sleep(0.1)
    assert answer_on(connection)[0] == 408


def test_memory_is_bounded_in_bytes_and_a_stalled_upload_gives_way(serve, monkeypatch):
    monkeypatch.setattr("app.http.admission._PATIENCE", 999)
    server = serve(upload_memory=4, upload_timeout=99)
    hog = server.begin(bytes(3 * MIB), length=3 * MIB + 1)
    eventually(lambda: server.metric("swincap_upload_bytes") > 3 * MIB)
    large = PHOTO + bytes(2 * MIB)
    assert_problem(server.caption(large), 503, "overloaded")
    assert_problem(server.caption(iter([large])), 503, "overloaded")  # chunked
    monkeypatch.setattr("app.http.admission._PATIENCE", 0.5)
    eventually(lambda: server.caption(large).status_code == 200)
    assert answer_on(hog)[0] == 408


def test_what_is_too_large_is_refused(server):
    assert answer_on(server.begin(b"", length=65 * MIB))[0] == 413
    assert_problem(server.caption(bytes(MIB) for _ in range(70)), 413, "too_large")
    assert_problem(
        server.post("/caption", files={"image": PHOTO + bytes(64 * MIB)}), 413, "too_large"
    )
    assert_problem(server.caption(png_declaring(60000, 60000)), 413, "too_large")


def test_a_client_that_sends_everything_before_reading_still_gets_its_refusal(server):
    assert answer_on(server.begin(bytes(70 * MIB), headers="Connection: close\r\n"))[0] == 413


def test_endless_headers_and_silent_connections_are_cut_off(serve, monkeypatch):
    monkeypatch.setattr("app.server.IDLE_SECONDS", 1)
    address = "127.0.0.1", serve().port
    with socket.create_connection(address, 30) as endless:
        endless.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 66_000)
        assert endless.recv(12) == b"HTTP/1.1 400"
    with socket.create_connection(address, 30) as silent:
        silent.sendall(b"GET / HT")
        assert silent.recv(1) == b""


def test_a_failure_in_the_model_fails_only_the_photo_that_caused_it(serve, caplog):
    gate = Gate(server := serve(), batch_size=8)
    gate.fault = lambda photos: any(p.min() == 255 for p in photos) and RuntimeError("secret")
    white = encoded(scene().point(lambda _: 255))
    connections = pile_up(server, gate, [PHOTO, PHOTO, white, PHOTO, PHOTO])
    gate.open.set()
    answers = [answer_on(each) for each in connections]
    assert [status for status, _ in answers] == [200, 200, 500, 200, 200]
    (record,) = [each for each in caplog.records if each.message == "Captioning failed"]
    assert record.request_id in answers[2][1]["detail"]
    assert "secret" not in answers[2][1]["detail"]


def test_a_batch_that_runs_out_of_memory_is_split(serve):
    gate = Gate(server := serve(), batch_size=8)
    gate.fault = lambda photos: len(photos) > 2 and torch.OutOfMemoryError()
    connections = pile_up(server, gate, [PHOTO] * 9)
    gate.open.set()
    assert [answer_on(each)[0] for each in connections] == [200] * 9
    assert gate.calls == [1, 8, 4, 2, 2, 4, 2, 2]


def test_health_tells_of_a_broken_device_and_of_its_recovery(serve):
    gate = Gate(server := serve())
    gate.fault = lambda _: RuntimeError("device lost")
    gate.open.set()
    assert_problem(server.caption(), 500, "inference_failed")
    eventually(lambda: not server.is_ready())
    assert_problem(server.get("/health/live"), 503, "not_ready", "broken")
    gate.fault = lambda _: None
    eventually(server.is_ready)


def test_under_a_lasting_flood_refusals_keep_their_shape_and_their_counts(tiny):
    with in_thread(model=str(tiny), max_queue=1) as server:
        gate, waiting = Gate(server), server.begin()
        eventually(lambda: gate.calls)
        eventually(lambda: server.caption() and server.service.admission.is_flooded)
        refusal = server.post("/api/generate", json={})
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert refusal.json().keys() == {"error"} and refusal.headers["x-request-id"]
        assert server.metric("swincap_requests_total", route="/api/generate", status="503") == 1
        assert server.get("/models").status_code == 200
        gate.open.set()
        assert answer_on(waiting)[0] == server.caption().status_code == 200
