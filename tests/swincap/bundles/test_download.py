import hashlib
import http.server
import threading

import pytest

from swincap import Captioner, ModelError
from tests.scenes import scene, sentence


@pytest.fixture
def hub(tiny, monkeypatch):
    """A hub on loopback, whose one repository is team/scenes."""

    class Files(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            folder, _, name = self.path.rpartition("/")
            if folder != "/team/scenes/resolve/main":
                self.send_error(404)
                return
            data = (tiny / name).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        yield
        server.shutdown()


def test_a_repository_that_holds_a_bundle_loads(hub, tmp_path):
    result = Captioner.load("team/scenes", cache_dir=tmp_path).caption(scene())
    assert (result.caption, result.model.name) == (sentence(), "scenes")


def test_a_repository_that_is_not_there_is_named(hub, tmp_path):
    with pytest.raises(ModelError, match="team/absent"):
        Captioner.load("team/absent", cache_dir=tmp_path)
