"""The bounds on a connection that uvicorn's HTTP protocol lacks."""

import asyncio
import contextlib
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

IDLE_SECONDS = 75  # longer than the 60 for which load balancers keep a connection to reuse
_MAX_HEAD = 64 * 2**10


class Connection(HttpToolsProtocol):
    """Limits the size of a request's head, and the time spent outside a request.

    It also lets a client that is refused in mid-upload read the refusal. Closing a socket with
    unread data resets it, and the client would see a broken pipe in place of its 413 or 503.
    """

    _idle: asyncio.TimerHandle | None = None
    _unparsed = 0  # bytes since the last headers ended, or the last piece of a body
    _in_body = False
    _lingering = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._lingering:
            return
        self._unparsed += len(data)
        self._unset_keepalive_if_required()
        self._parse(memoryview(data))
        if self._unparsed > _MAX_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are over 64 KiB.")

    def _parse(self, data: memoryview) -> None:
        """httptools skips the body of a request that offers an upgrade, as Java's client does.

        The offer is declined: a new parser reads the same head without it, and then the rest.
        """
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                break
            except httptools.HttpParserUpgrade as upgrade:
                if (method := self.parser.get_method()) == b"CONNECT":
                    break
                head = [
                    b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())
                ]
                head += [b"%b: %b" % each for each in self.headers if each[0] != b"upgrade"]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
                self._parse(memoryview(b"\r\n".join([*head, b"", b""])))
                data = data[upgrade.args[0] :]
        if data:
            self.send_400_response("Invalid HTTP request received.")

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._stop_clock()
        self._unparsed, self._in_body = 0, True
        super().on_headers_complete()
        self.cycle.transport = _Lingering(self)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._in_body = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete:
            self.cycle.body = bytearray()
            self._start_clock()

    def close_gently(self) -> None:
        if self._in_body and not self.transport.is_closing():
            self._lingering = True
            with contextlib.suppress(OSError):  # the client has gone
                self.transport.write_eof()
        else:
            self.transport.close()

    def _start_clock(self) -> None:
        self._stop_clock()
        self._idle = self.loop.call_later(self.timeout_keep_alive, self.transport.abort)

    def _stop_clock(self) -> None:
        if self._idle:
            self._idle.cancel()


class _Lingering:
    """The transport as a response sees it: the same, but for how it closes."""

    def __init__(self, connection: Connection) -> None:
        self._transport = connection.transport
        self.close = connection.close_gently

    def write(self, data: bytes) -> None:
        """uvicorn may hear late that a client has left, and uvloop raises on a closed socket."""
        if not self._transport.is_closing():
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
