import base64

import openai
import pytest
from huggingface_hub import InferenceClient

from tests.app.servers import PHOTO, in_thread
from tests.scenes import encoded, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest


def client_of(server, key="unused"):
    return openai.OpenAI(base_url=f"{server.base_url}/v1", api_key=key, max_retries=0)


def asking(*photos):
    urls = (f"data:image/png;base64,{base64.b64encode(each).decode()}" for each in photos)
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"role": "user", "content": [{"type": "text", "text": "Alt text?"}, *parts]}]


@pytest.mark.parametrize("model", ["tiny", "gpt-4o"])
def test_openais_client_gets_the_last_images_caption(server, model):
    messages = asking(encoded(scene("blue")), PHOTO)
    with client_of(server) as client:
        answer = client.chat.completions.create(model=model, messages=messages)
        chunks = list(client.chat.completions.create(model=model, messages=messages, stream=True))
        assert [each.id for each in client.models.list()] == ["tiny"]
    assert (answer.choices[0].message.content, answer.model) == (sentence(), "tiny")
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == sentence()
    assert chunks[-1].choices[0].finish_reason == "stop"


@pytest.mark.parametrize(
    ("model", "photos", "code"),
    [
        ("tiny", [b""], "bad_request"),
        ("x", [PHOTO], "unknown_model"),
        ("tiny", [b"x"], "unsupported"),
    ],
    ids=range(3),
)
def test_openais_client_can_read_the_errors(server, model, photos, code):
    with client_of(server) as client, pytest.raises(openai.APIStatusError) as refusal:
        client.chat.completions.create(model=model, messages=asking(*photos))
    assert refusal.value.code.startswith(code)


def test_hugging_faces_client_gets_a_caption(server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with InferenceClient(f"{server.base_url}/models/tiny", token="unused") as client:
        assert client.image_to_text(PHOTO).generated_text == sentence()


def test_a_doubtful_caption_can_be_withheld_from_the_text_routes(store):
    edit_manifest(store / "tiny", low_confidence_below=1)
    settings = {"store": store, "model": "tiny", "withhold_low_confidence": True}
    with in_thread(**settings) as server, client_of(server) as client:
        answer = client.chat.completions.create(model="tiny", messages=asking(PHOTO))
        assert answer.choices[0].message.content == ""
        assert server.post("/models/tiny", content=PHOTO).json() == [{"generated_text": ""}]
        assert server.caption().json()["caption"] == sentence()
