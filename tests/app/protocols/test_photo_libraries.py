import asyncio
import base64
import json
from datetime import datetime

import jsonschema
import ollama
import openai
import pydantic
import pytest
from huggingface_hub import InferenceClient

from tests.app.protocols.test_clients import asking, client_of
from tests.app.servers import PHOTO, in_thread
from tests.scenes import encoded, scene, sentence
from tests.swincap.bundles.test_bundle import edit_manifest

BASE64 = base64.b64encode(PHOTO).decode()
IMAGE = {"type": "input_image", "image_url": f"data:image/png;base64,{BASE64}", "detail": "low"}
INPUT = [{"role": "user", "content": [{"type": "input_text", "text": "Describe it."}, IMAGE]}]
SHARE = {"type": "number", "minimum": 0, "maximum": 1}


def closed(**properties):
    rules = {"type": "object", "required": [*properties], "additionalProperties": False}
    return rules | {"properties": properties}


def labels(**more):
    name = {"type": "string", "minLength": 1}
    label = closed(name=name, confidence=SHARE, topicality=SHARE, **more)
    return closed(labels={"type": "array", "items": label, "default": []})


@pytest.fixture(scope="module")
def server(tagged):
    with in_thread(model=str(tagged)) as running:
        yield running


def ollama_of(server, kind=ollama.Client, **headers):
    return kind(str(server.base_url), headers=headers, trust_env=False)


def test_ollamas_client_works_streamed_and_not(server):
    messages = [{"role": "user", "content": "What is this?", "images": [PHOTO]}]
    with ollama_of(server) as client:
        assert [each.model for each in client.list().models] == ["tagged:latest"]
        assert "vision" in client.show("tagged:latest").capabilities
        assert client.generate("tagged", "Describe.", images=[PHOTO]).response == sentence()
        assert client.chat("tagged:latest", messages).message.content == sentence()
        parts = list(client.generate("tagged", "Describe.", images=[PHOTO], stream=True))
        assert [(each.response, each.done) for each in parts] == [(sentence(), False), ("", True)]
        parts = list(client.chat("tagged", messages, stream=True))
        assert "".join(each.message.content for each in parts) == sentence()
        with pytest.raises(ollama.ResponseError, match="The models are: tagged") as refusal:
            client.chat("llava", messages)
    assert refusal.value.status_code == 404
    assert len(server.post("/api/chat", json={"messages": []}).text.splitlines()) == 2
    assert server.get("/api/version").json()["version"]


def test_openais_responses_work_streamed_and_not(server):
    with client_of(server) as client:
        answer = client.responses.create(model="tagged", input=INPUT)
        with client.responses.stream(model="gpt-5-mini", input=INPUT) as stream:
            deltas = [each.delta for each in stream if each.type == "response.output_text.delta"]
            assert stream.get_final_response().output_text == "".join(deltas) == sentence()
        assert client.models.retrieve("tagged").id == "tagged"
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("absent")
    assert type(answer).model_validate(answer.to_dict()).output_text == sentence()


class Label(pydantic.BaseModel):
    name: str
    confidence: float


class Described(pydantic.BaseModel):
    description: str
    keywords: list[str] | None
    labels: list[Label]


def test_a_schema_is_filled_on_every_protocol(server):
    with client_of(server) as client, ollama_of(server) as other:
        chat = client.chat.completions.parse(
            model="tagged", messages=asking(PHOTO), response_format=Described
        )
        response = client.responses.parse(model="tagged", input=INPUT, text_format=Described)
        text = other.generate(
            "tagged", images=[PHOTO], format=Described.model_json_schema()
        ).response
    found = response.output_parsed
    assert found == chat.choices[0].message.parsed == Described.model_validate_json(text)
    assert (found.description, found.keywords) == (sentence(), ["cherry tomato"])
    assert found.labels[0].name == "cherry tomato"


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (labels(nsfw={"type": "boolean"}), "requires 'nsfw'"),
        (closed(caption={"type": "integer"}), "requires 'caption'"),
        (closed(caption={"type": "string", "enum": ["cat", "dog"]}), "requires 'caption'"),
        ({"allOf": [labels(), closed(nsfw={"type": "boolean"})]}, "requires 'nsfw'"),
        ({"type": "array"}, "names nothing"),
        ({"$ref": "#"}, "not a JSON schema"),
        ({"properties": {"tags": 3}}, "not a JSON schema"),
    ],
)
def test_a_schema_that_asks_for_more_is_refused(server, schema, cause):
    response = server.post("/api/generate", json={"images": [BASE64], "format": schema})
    assert response.status_code == 400 and cause in response.json()["error"]


def test_photoprisms_requests_get_answers_that_it_reads(server):
    """As its internal/ai/vision builds them, for the engines ollama and openai."""
    body = {"id": "1", "model": "tagged:latest", "prompt": "Describe it.", "suffix": ""}
    body |= {"stream": False, "images": [BASE64], "options": {"temperature": 0.1}, "think": False}
    answer = server.post("/api/generate", json=body).json()
    assert answer["response"] == sentence() and datetime.fromisoformat(answer["created_at"]).tzinfo
    assert all(type(answer[key]) is int for key in ("total_duration", "eval_count"))
    by_ollama = server.post("/api/generate", json=body | {"format": "json", "system": "JSON."})
    wanted = {"type": "json_schema", "name": "labels_v1", "schema": labels()}
    body = {"model": "gpt-5-mini", "input": INPUT, "text": {"format": wanted}}
    (message,) = server.post("/v1/responses", json=body).json()["output"]
    for text in (by_ollama.json()["response"], message["content"][0]["text"]):
        jsonschema.validate(json.loads(text), labels())
        assert json.loads(text)["labels"][0]["name"] == "cherry tomato"


def test_home_assistants_requests_get_answers_that_it_reads(server, tmp_path):
    """As its ollama integration makes them: a list of models, then a streamed chat."""
    (attachment := tmp_path / "camera.png").write_bytes(PHOTO)

    async def ask(images, schema=None):
        async with ollama_of(server, ollama.AsyncClient) as client:
            (model,) = (each["model"] for each in (await client.list()).get("models", []))
            messages = [ollama.Message(role="system", content="You are an assistant.")]
            messages += [ollama.Message(role="user", content="Who is there?", images=images)]
            stream = await client.chat(
                model,
                messages,
                stream=True,
                keep_alive="-1s",
                options={"num_ctx": 8192},
                format=schema,
            )
            return "".join([each["message"].get("content") async for each in stream])

    images, schema = [ollama.Image(value=attachment)], closed(description={"type": "string"})
    assert "Send an image" in asyncio.run(ask(None))
    assert asyncio.run(ask(images)) == sentence()
    assert json.loads(asyncio.run(ask(images, schema))) == {"description": sentence()}


def test_a_chat_with_no_image_asks_for_one(server):
    with client_of(server) as client:
        chat = client.chat.completions.create(model="tagged", messages=asking())
        response = client.responses.create(model="tagged", input="Hello")
    assert "Send an image" in chat.choices[0].message.content == response.output_text


@pytest.mark.parametrize("path", ["", "/v1", "/models/tagged"])
def test_hugging_faces_chat_client_works(server, monkeypatch, path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with InferenceClient(f"{server.base_url}{path}", token="unused") as client:
        assert client.chat_completion(asking(PHOTO)).choices[0].message.content == sentence()
        parts = client.chat_completion(asking(PHOTO), stream=True)
        assert "".join(each.choices[0].delta.content or "" for each in parts) == sentence()


def test_they_share_the_key_the_metrics_and_withholding(store):
    edit_manifest(store / "tiny", low_confidence_below=1)
    with in_thread(store=store, model="tiny", withhold_low_confidence=True, api_key="k") as server:
        for path in ("/api/generate", "/api/chat", "/api/show", "/v1/responses"):
            assert server.post(path, json={}).status_code == 401
        assert server.get("/api/tags").json().keys() == {"error"}
        with ollama_of(server, authorization="Bearer k") as other, client_of(server, "k") as client:
            assert other.generate("tiny", images=[PHOTO]).response == ""
            assert client.responses.create(model="tiny", input=INPUT).output_text == ""
        assert server.metric("swincap_photos_captioned_total") == 2


def test_llm_vision_gets_its_cameras_caption_and_a_title(server):
    """As its Ollama provider asks: frames at the top, and reference photos among the messages."""
    reference = base64.b64encode(encoded(scene("blue"))).decode()
    memory = [{"role": "user", "content": "Anna:", "images": [reference]}]
    body = {"model": "tagged", "stream": False, "prompt": "Describe.", "images": [BASE64]}
    answer = server.post("/api/generate", json=body | {"messages": memory}).json()
    assert answer["response"] == sentence()
    title = f"Generate a clear event title.Create a title for this text: {sentence()}"
    body = {"stream": False, "messages": [{"role": "user", "content": title}]}
    assert server.post("/api/chat", json=body).json()["message"]["content"] == sentence()


def test_a_newest_image_that_is_a_link_is_refused_and_an_older_one_is_passed_over(server):
    link = [{"role": "user", "content": [{"type": "image_url", "image_url": "https://a.invalid/"}]}]
    newest, older = (
        server.post("/v1/chat/completions", json={"messages": messages})
        for messages in (asking(PHOTO) + link, link + asking(PHOTO))
    )
    assert newest.status_code == 400 and "fetches no URLs" in newest.text
    assert older.json()["choices"][0]["message"]["content"] == sentence()


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/api/generate", {"prompt": "Hello", "format": "json"}, "has none"),
        ("/v1/responses", {"input": "Hi", "text": {"format": {"type": "json_object"}}}, "has none"),
        ("/v1/responses", {"input": INPUT, "tool_choice": "required"}, "calls tools"),
        ("/v1/chat/completions", {"messages": [], "tool_choice": {"type": "function"}}, "tools"),
    ],
)
def test_what_cannot_be_answered_as_asked_is_refused_and_not_given_prose(server, path, body, cause):
    response = server.post(path, json=body)
    assert response.status_code == 400 and cause in response.text


def test_less_usual_schemas_are_read(server):
    def filled(wanted):
        body = json.dumps({"messages": asking(PHOTO), "response_format": wanted})
        response = server.post("/v1/chat/completions", content=body.replace("777", "1e999"))
        return json.loads(response.json()["choices"][0]["message"]["content"])

    parts = [{"$ref": "#/$defs/text"}, closed(tags={"type": "array", "maxItems": 777})]
    schema = {"allOf": parts, "$defs": {"text": closed(caption={"allOf": [{"type": "string"}]})}}
    answer = filled({"type": "json_schema", "json_schema": {"schema": schema}})
    assert answer == {"caption": sentence(), "tags": ["cherry tomato"]}
    assert filled({"type": "json_object", "json_schema": None}).keys() == {"labels"}


def test_loaded_models_are_listed_and_a_doubled_slash_is_one(server):
    with ollama_of(server) as client:
        assert [each.model for each in client.ps().models] == ["tagged:latest"]
    assert server.get("/v1//models").json()["data"][0]["id"] == "tagged"
