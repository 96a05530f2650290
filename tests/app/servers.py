"""The real server on loopback, and clients that behave as badly as real ones do."""

import contextlib
import http.client
import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
from prometheus_client.parser import text_string_to_metric_families

from app.server import Server, listen
from app.service import Service
from app.settings import Settings
from tests.conftest import BIN, eventually
from tests.scenes import encoded, scene

PHOTO = encoded(scene(seed=77))


class Client(httpx.Client):
    def __init__(self, port):
        super().__init__(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        self.port = port

    def caption(self, data=PHOTO, **query):
        return self.post("/caption", content=data, params=query)

    def is_ready(self):
        with contextlib.suppress(httpx.TransportError):
            return self.get("/health").status_code == 200

    def metric(self, name, /, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [s for family in families for s in family.samples if s.name == name]
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    def begin(self, body=PHOTO, length=None, headers=""):
        """A socket on which a request has been sent, whole or not."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        size = f"Content-Length: {length or len(body)}\r\n" if "chunked" not in headers else ""
        connection.sendall(
            f"POST /caption HTTP/1.1\r\nHost: x\r\n{size}{headers}\r\n".encode() + body
        )
        return connection


def answer_on(connection):
    with connection, http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def in_thread(*, start=True, **flags):
    settings = Settings(**{"port": 0, "drain_seconds": 0, "reload_seconds": 0.05} | flags)
    service = Service(settings)
    server = Server(service)
    with listen(settings) as listener, Client(listener.getsockname()[1]) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        client.service = service
        try:
            if start:
                service.start()
                service.loaded.result(timeout=300)
            yield client
        finally:
            server.stop_now()
            thread.join()


@contextlib.contextmanager
def in_process(log, *flags, command=(BIN / "swincap",), **options):
    port = free_port()
    arguments = [*command, "serve", "--port", port, *flags]
    with (
        open(log, "w") as file,
        subprocess.Popen(list(map(str, arguments)), stderr=file, **options) as process,
        Client(port) as client,
    ):
        client.process = process
        try:
            eventually(lambda: client.is_ready() or process.poll() is not None, 300)
            assert process.poll() is None, log.read_text()
            yield client
        finally:
            process.kill()


class Gate:
    """Stands before a server's real encoder, to hold it, count its work, or fail it."""

    def __init__(self, server, batch_size=1, model=None):
        model = server.service.registry.models[model or server.service.registry.default]
        self._encoder, model.encoder, model.encoder_batch_size = model.encoder, self, batch_size
        self.device, self.parameters = self._encoder.device, self._encoder.parameters
        self.open = threading.Event()
        self.calls, self.alone = [], []
        self.fault = lambda photos: None

    def __call__(self, photos, *, alone=False):
        self.alone.append(alone)
        self.calls.append(len(photos))
        assert self.open.wait(60)
        if error := self.fault(photos):
            raise error
        return self._encoder(photos, alone=alone)


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@contextlib.contextmanager
def under_load(server, clients=6):
    """Yields a growing list of responses. A client stops once the server no longer listens.

    One that connects at the very moment when the port closes is reset, and not refused.
    """
    responses, stop = [], threading.Event()

    def work():
        try:
            with Client(server.port) as client:
                while not stop.is_set() and len(responses) < 50_000:
                    responses.append(client.caption())
        except httpx.TransportError:
            if not refuses(server.port):
                raise

    with ThreadPoolExecutor(clients) as pool:
        workers = [pool.submit(work) for _ in range(clients)]
        try:
            eventually(lambda: len(responses) > clients)
            yield responses
        finally:
            stop.set()
        for worker in workers:
            worker.result()
