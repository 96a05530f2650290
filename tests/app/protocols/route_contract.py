"""What the routes promise, however the application is hosted. Needs a `server` fixture."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.app.servers import PHOTO
from tests.scenes import KINDS, encoded, scene, sentence

BASE64 = base64.b64encode(PHOTO).decode()
FORM = {"content-type": "multipart/form-data; boundary=b"}
JSON = {"content-type": "application/json"}
PART = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n' + PHOTO


def assert_problem(response, status, code, detail=""):
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert detail in problem["detail"]


class RouteContract:
    @pytest.mark.parametrize(
        "body",
        [
            {"files": {"image": ("a.png", PHOTO)}},
            {"files": {"file": ("wrong.txt", PHOTO, "text/plain")}, "data": {"submit": "Go"}},
            {"json": {"image": BASE64}},
            {"json": {"image": f"data:image/jpeg;base64,{BASE64}"}},
            {"json": {"image": base64.encodebytes(PHOTO).decode()}},
            {"json": {"image": base64.urlsafe_b64encode(PHOTO).decode().rstrip("=")}},
            {"content": PHOTO},
            {"content": PHOTO, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        ],
        ids=range(8),
    )
    def test_each_body_form_is_captioned(self, server, body):
        assert server.post("/caption", **body).json()["caption"] == sentence()

    def test_the_shape_of_a_caption(self, server):
        response = server.caption()
        result = response.json()
        assert response.headers["x-request-id"]
        assert (
            list(result)
            == "caption confidence low_confidence tokens alternatives image model kind".split()
        )
        assert result["image"] == {"width": 96, "height": 64}
        assert result["model"] | {"digest": ""} == {
            "name": "tiny",
            "version": "1",
            "digest": "",
            "language": "en",
        }
        assert [token["text"] for token in result["tokens"]] == sentence()[:-1].split()
        for token in result["tokens"]:
            assert result["caption"][token["start"] : token["end"]] == token["text"]
            assert np.shape(token["attention"]) == (4, 4)
            assert np.sum(token["attention"]) == pytest.approx(1, abs=1e-4)
            left, top, right, bottom = token["box"]
            assert 0 <= left < right <= 96 and 0 <= top < bottom <= 64

    def test_options(self, server):
        usual = server.caption().json()
        several = server.caption(num_captions=10, beam_size=1).json()
        assert (
            len({several["caption"], *(each["caption"] for each in several["alternatives"])}) == 10
        )
        assert len(server.caption(max_length=2).json()["tokens"]) <= 2
        bare = server.caption(attention=False).json()["tokens"][0]
        assert list(bare) == ["text", "start", "end", "probability"]
        raw = server.caption(raw_attention=True).json()
        assert raw["caption"] == usual["caption"]
        assert raw["tokens"][1]["attention"] != usual["tokens"][1]["attention"]

    @pytest.mark.parametrize(
        ("request_", "status", "code", "detail"),
        [
            ({}, 400, "bad_request", "empty"),
            ({"files": {"image": ("a.png", b"")}}, 400, "bad_request", "empty"),
            ({"files": {"photo": ("a.png", PHOTO)}}, 400, "bad_request", "`image`"),
            ({"files": [("image", PHOTO), ("image", PHOTO)]}, 400, "bad_request", "/caption/batch"),
            ({"files": {"image": PHOTO}, "data": {"model": "x"}}, 400, "bad_request", "query"),
            ({"content": b"junk", "headers": FORM}, 400, "bad_request", "malformed"),
            ({"content": PART, "headers": FORM}, 400, "bad_request", "closing boundary"),
            ({"content": b"{", "headers": JSON}, 400, "bad_request", "JSON"),
            ({"content": b"[" * 99999, "headers": JSON}, 400, "bad_request", "JSON"),
            ({"json": {"image": 3}}, 400, "bad_request", "image"),
            ({"json": {"image": "not base64!"}}, 400, "bad_request", "base64"),
            ({"json": {"image": "http://127.0.0.1/a.png"}}, 400, "bad_request", "no URLs"),
            ({"json": {"image": BASE64, "x": [0] * 200_000}}, 413, "too_large", "values"),
            ({"content": b"plain text"}, 415, "unsupported_format", "JPEG"),
            ({"content": encoded(scene(), "JPEG")[:-200]}, 422, "broken_image", "cut short"),
            ({"content": PHOTO, "params": {"beam_size": 11}}, 422, "invalid_option", "beam_size"),
            (
                {"content": PHOTO, "params": {"max_length": "x"}},
                422,
                "invalid_option",
                "max_length",
            ),
            ({"content": PHOTO, "params": {"model": "../x"}}, 404, "unknown_model", "tiny"),
        ],
        ids=range(18),
    )
    def test_a_bad_request_gets_its_problem(self, server, request_, status, code, detail):
        assert_problem(server.post("/caption", **request_), status, code, detail)

    def test_other_routes_and_methods(self, server):
        assert_problem(server.get("/nothing"), 404, "not_found")
        assert_problem(server.get("/caption"), 405, "method_not_allowed")
        assert server.get("/caption").headers["allow"] == "POST"

    def test_a_batch_keeps_its_order_and_a_bad_file_fails_alone(self, server):
        files = [("files", (f"ảnh {n}.png", encoded(scene(*kind)))) for n, kind in enumerate(KINDS)]
        files.insert(2, ("files", ("notes.txt", b"hello")))
        results = server.post("/caption/batch", files=files).json()["results"]
        assert [result["filename"] for result in results] == [name for _, (name, _) in files]
        assert results.pop(2)["error"]["code"] == "unsupported_format"
        assert [result["caption"] for result in results] == [sentence(*kind) for kind in KINDS]

    def test_a_batch_is_a_form_of_at_most_64_files(self, server):
        full = server.post("/caption/batch", files=[("image", PHOTO)] * 64)
        assert len(full.json()["results"]) == 64
        assert_problem(
            server.post("/caption/batch", files=[("image", PHOTO)] * 65), 413, "too_large"
        )
        assert_problem(server.post("/caption/batch", content=PHOTO), 400, "bad_request")

    def test_the_overlay_is_a_png_with_a_panel_for_each_word(self, server):
        response = server.post("/caption/overlay", content=PHOTO, params={"max_length": 3})
        words = len(server.caption(max_length=3).json()["tokens"])
        assert response.headers["content-type"] == "image/png"
        assert Image.open(io.BytesIO(response.content)).width == 8 + 232 * (1 + words)

    def test_models_health_and_metrics(self, server):
        (model,) = [each for each in server.get("/models").json()["models"] if each["default"]]
        assert (model["name"], model["device"]) == ("tiny", "cpu")
        assert model["digest"] == server.caption().json()["model"]["digest"]
        assert model["scores"]["dev"]["bleu4"] == 100
        assert server.get("/health").json() == server.get("/health/live").json() == {"status": "ok"}
        assert server.metric("swincap_model_info", name="tiny") == 1
