"""A model that takes prompts, and costs far more than the others, through the service."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.app.protocols.route_contract import assert_problem
from tests.app.protocols.test_clients import client_of
from tests.app.protocols.test_photo_libraries import BASE64, IMAGE, closed, ollama_of
from tests.app.servers import PHOTO, Gate, in_thread
from tests.conftest import eventually
from tests.scenes import sentence
from tests.tiny_vlm import QUESTION, reply

PICTURE = {"type": "image_url", "image_url": {"url": IMAGE["image_url"]}}
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "Hello."}, PICTURE]},
    {"role": "assistant", "content": sentence()},
    {"role": "user", "content": QUESTION},
]


@pytest.fixture(scope="module")
def server(tiny, tiny_vlm):
    with in_thread(model=str(tiny), store=tiny_vlm.parent) as running:
        yield running


def test_a_prompt_is_for_a_model_that_takes_one(server):
    assert server.caption(model="tiny-vlm").json()["caption"] == sentence()
    assert server.caption(model="tiny-vlm", prompt=QUESTION).json()["caption"] == reply()
    assert server.post("/caption/overlay?model=tiny-vlm", content=PHOTO).status_code == 200
    assert_problem(server.caption(prompt=QUESTION), 422, "invalid_option", "takes no prompt")
    assert_problem(server.caption(model="tiny-vlm", prompt="x" * 2001), 422, "invalid_option")
    form = server.post("/caption?model=tiny-vlm", files={"image": PHOTO}, data={"prompt": "Why?"})
    assert_problem(form, 400, "bad_request", "query string")
    listed = {each["name"]: each["takes_prompt"] for each in server.get("/models").json()["models"]}
    assert listed == {"tiny": False, "tiny-vlm": True}


def test_each_chat_answers_the_last_message_in_pieces(server):
    asked = [{"role": "user", "content": [{"type": "input_text", "text": QUESTION}, IMAGE]}]
    with client_of(server) as client, ollama_of(server) as other:
        chunks = client.chat.completions.create(model="tiny-vlm", messages=CHAT, stream=True)
        streams = [[each.choices[0].delta.content or "" for each in chunks]]
        with client.responses.stream(model="tiny-vlm", input=asked) as events:
            streams += [[e.delta for e in events if e.type == "response.output_text.delta"]]
            assert events.get_final_response().output_text == reply()
        parts = other.generate("tiny-vlm", QUESTION, images=[PHOTO], stream=True)
        streams += [[each.response for each in parts]]
        whole = other.chat("tiny-vlm", [{"role": "user", "content": QUESTION, "images": [PHOTO]}])
        ignored = client.chat.completions.create(model="tiny", messages=CHAT)
    assert all("".join(each) == reply() and each[:2] == ["It", " is"] for each in streams)
    assert (whole.message.content, ignored.choices[0].message.content) == (reply(), sentence())


def test_a_schema_is_filled_with_the_caption_whatever_the_prompt(server):
    schema = closed(caption={"type": "string"}, tags={"type": "array"})
    with ollama_of(server) as client:
        text = client.generate("tiny-vlm", QUESTION, images=[PHOTO], format=schema).response
    assert json.loads(text) == {"caption": sentence(), "tags": ["cherry tomato"]}


def test_the_first_words_come_before_the_rest_exist_and_a_failure_then_is_told(server, monkeypatch):
    model, go_on = server.service.registry.models["tiny-vlm"], threading.Event()

    def caption(batch):
        batch[0].on_text("It")
        assert go_on.wait(60)
        raise RuntimeError

    monkeypatch.setattr(model, "caption", caption)
    with client_of(server) as client:
        chunks = client.chat.completions.create(model="tiny-vlm", messages=CHAT, stream=True)
        assert next(chunks).choices[0].delta.content == "It"
        go_on.set()
        with pytest.raises(openai.APIError, match="Captioning failed"):
            next(chunks)


def test_a_client_that_leaves_a_stream_ends_its_work(server, monkeypatch):
    model, requests = server.service.registry.models["tiny-vlm"], []

    def caption(batch):
        requests.extend(batch)
        batch[0].on_text("It")
        eventually(batch[0].is_cancelled)
        return []

    monkeypatch.setattr(model, "caption", caption)
    body = {"model": "tiny-vlm", "prompt": QUESTION, "images": [BASE64]}
    with server.stream("POST", "/api/generate", json=body) as response:
        assert json.loads(next(response.iter_lines()))["response"] == "It"
    eventually(lambda: requests[0].is_cancelled() and not server.metric("swincap_queue_depth"))


def test_a_flood_for_it_is_refused_early_and_leaves_the_others_served(tiny, tiny_vlm):
    flags = {"model": str(tiny), "store": tiny_vlm.parent, "threads": 1, "max_queue": 8}
    with in_thread(**flags, request_timeout=100) as server, ThreadPoolExecutor(12) as pool:
        gate = Gate(server, model="tiny-vlm")
        flood = [pool.submit(server.caption, model="tiny-vlm") for _ in range(12)]
        eventually(lambda: sum(each.done() for each in flood) == 8)
        assert server.caption().json()["caption"] == sentence()
        gate.open.set()
        assert sorted(each.result().status_code for each in flood) == [200] * 4 + [503] * 8
