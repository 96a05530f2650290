"""Requests as other clients send them."""

import gzip
import logging
import socket
import struct
import zlib

import pytest

from tests.app.servers import PHOTO, answer_on
from tests.conftest import eventually
from tests.scenes import sentence

H2C = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http2_is_declined_and_the_body_is_kept(server, chunked):
    body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(PHOTO), PHOTO) if chunked else PHOTO
    status, answer = answer_on(
        server.begin(body, headers=H2C + "Transfer-Encoding: chunked\r\n" * chunked)
    )
    assert (status, answer["caption"]) == (200, sentence())


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [
        ("gzip", gzip.compress(PHOTO), 200),
        ("GZIP", gzip.compress(PHOTO[:99]) + gzip.compress(PHOTO[99:] + bytes(2**19)), 200),
        ("deflate", zlib.compress(PHOTO), 200),
        ("identity", PHOTO, 200),
        ("gzip", PHOTO, 400),
        ("gzip", gzip.compress(PHOTO)[:-9], 400),
        ("gzip", gzip.compress(bytes(2**20)) * 65, 413),
        ("br", PHOTO, 415),
    ],
    ids=range(8),
)
def test_a_packed_body_is_limited_by_what_it_unpacks_to(server, encoding, body, status):
    assert (
        server.post("/caption", content=body, headers={"Content-Encoding": encoding}).status_code
        == status
    )


@pytest.mark.parametrize("requests", [1, 8])
def test_a_slow_reader_that_hangs_up_is_no_error(server, caplog, requests):
    def ended():
        return server.metric("swincap_requests_total", route="other") + server.metric(
            "swincap_requests_total", route="/static-offline-docs"
        )

    before = ended()
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        reader.connect(("127.0.0.1", server.port))
        reader.sendall(
            b"GET /static-offline-docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: x\r\n\r\n" * requests
        )
        assert reader.recv(12) == b"HTTP/1.1 200"
    eventually(lambda: ended() > before)
    assert [each.message for each in caplog.records if each.levelno >= logging.WARNING] == []
