"""The service, the library, folder runs and the evaluator know a model by its protocol alone."""

import json
import threading

import pytest

from swincap import Captioner
from swincap.models.factory import ARCHITECTURES
from tests.app.servers import answer_on, in_thread
from tests.conftest import eventually, run_swincap, run_trainer
from tests.scenes import encoded, scene, sentence, write_data_set
from tests.toy_model import ToyModel, write_toy


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "toy", ToyModel)
    return write_toy(tmp_path / "toys" / "toy")


def test_a_model_of_another_kind_is_served_and_batched(toy):
    with in_thread(model=str(toy), threads=1) as server:
        model = server.service.registry.models["toy"]
        model.open.clear()
        connections = [server.begin(encoded(scene(c))) for c in ("red", "green", "blue")]
        eventually(lambda: server.service.waiting == 2)
        model.open.set()
        captions = [answer_on(each)[1]["caption"] for each in connections]
        assert server.get("/api/tags").json()["models"][0]["name"] == "toy:latest"
    assert captions == [sentence(c) for c in ("red", "green", "blue")] and model.batches == [3]


def test_it_is_scored_and_run_over_a_folder(toy, tmp_path):
    data = write_data_set(tmp_path / "data", 6, lambda colour, _: sentence(colour))
    assert json.loads(run_trainer("evaluate", toy, data, "--json").out)["bleu4"] == 100
    assert run_swincap("caption", data.parent, "--model", toy).out.count("block") == 6
    assert Captioner.load(toy).caption(scene("blue")).caption == sentence("blue")


def test_a_slow_load_holds_up_no_other(toy, monkeypatch):
    downloading, downloaded = threading.Event(), threading.Event()

    def load(folder, host):
        if folder.name == "slow":
            downloading.set()
            assert downloaded.wait(120)
        return ToyModel(folder)

    monkeypatch.setitem(ARCHITECTURES, "toy", load)
    with in_thread(store=toy.parent, model="toy") as server:
        write_toy(toy.with_name("slow"))
        assert downloading.wait(60)
        write_toy(toy.with_name("soon"))
        eventually(lambda: server.caption(model="soon").status_code == 200)
        downloaded.set()
        eventually(lambda: server.caption(model="slow").status_code == 200)
