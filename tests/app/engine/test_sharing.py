import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import app.engine.registry
from tests.app.servers import PHOTO, Gate, in_thread
from tests.conftest import eventually
from tests.scenes import encoded, scene
from tests.swincap.bundles.test_bundle import edit_manifest


@pytest.mark.parametrize(("count", "at_once"), [(5, False), (10, True)])
def test_a_cheap_request_passes_a_costly_batch(tiny, count, at_once):
    with in_thread(model=str(tiny), threads=1) as server, ThreadPoolExecutor(2) as pool:
        gate, order = Gate(server), []
        gate.fault = lambda photos: order.append(photos[0][32, 16].argmax())
        form = [("image", ("red.png", PHOTO))] * 6
        batch = pool.submit(
            server.post, f"/caption/batch?num_captions={count}&beam_size=10", files=form
        )
        eventually(lambda: server.service.waiting == 5 and gate.calls)
        cheap = pool.submit(server.caption, encoded(scene("blue")))
        eventually(lambda: len(gate.calls) == 2 if at_once else server.service.waiting == 6)
        gate.open.set()
        assert cheap.result().status_code == batch.result().status_code == 200
        assert order.index(2) <= 2  # the strongest channel: blue, among six reds


def test_photos_are_counted_by_model_and_a_batchs_failures_are_logged(store, caplog):
    edit_manifest(store / "tiny", low_confidence_below=1)
    with in_thread(store=store, model="tiny") as server, caplog.at_level(logging.INFO, "app"):
        server.post(
            "/caption/batch", files=[("image", PHOTO), ("image", PHOTO), ("image", PHOTO[:200])]
        )
        counts = [
            server.metric(f"swincap_photos_{k}_total", model="tiny")
            for k in ("captioned", "low_confidence", "failed")
        ]
    assert counts == [2, 2, 1]
    assert {"broken_image": 1} in [getattr(each, "failed_photos", None) for each in caplog.records]


def refresh(server):
    for loader in server.service.registry.refresh():
        loader.join()


def test_a_model_that_failed_is_tried_again_only_when_it_is_asked_for(store, monkeypatch):
    monkeypatch.setattr(app.engine.registry, "_SECONDS_BEFORE_RETRY", 0)
    (shutil.copytree(store / "tiny", store / "bad") / "vocabulary.json").write_text("[]")
    with in_thread(store=store, model="tiny", reload_seconds=3600) as server:
        for _ in range(3):
            refresh(server)
        assert server.metric("swincap_model_load_failures_total") == 1
        server.caption(model="bad")
        refresh(server)
        assert server.metric("swincap_model_load_failures_total") == 2
