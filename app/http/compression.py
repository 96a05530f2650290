"""Bodies sent with a `Content-Encoding`."""

import asyncio
import zlib
from collections.abc import AsyncGenerator

from app.problems import RefusalError

_PIECE = 2**18  # unpacked between two turns of the event loop
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Unpacker:
    def __init__(self, encoding: str) -> None:
        """What names no compression, such as `identity` or a charset, changes nothing."""
        names = set(encoding.lower().replace(",", " ").split())
        if unknown := names & {"br", "zstd", "compress"}:
            raise RefusalError(
                "unsupported_format",
                f"The body is packed with {min(unknown)}. Use gzip, or nothing.",
            )
        packed = names & {"gzip", "x-gzip", "deflate"}
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB) if packed else None

    async def pieces(self, chunk: bytes) -> AsyncGenerator[bytes, None]:
        """Never more than a piece at once, so the caller's limits stop a bomb early."""
        if self._stream is None:
            yield chunk
            return
        piece = b""
        while chunk or (len(piece) == _PIECE and not self._stream.eof):
            if self._stream.eof:  # gzip files may be joined end to end
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._stream.decompress(chunk, _PIECE)
            except zlib.error:
                raise RefusalError("bad_request", "The body is not valid gzip.") from None
            chunk = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            yield piece
            await asyncio.sleep(0)

    def finish(self) -> None:
        if self._stream and not self._stream.eof:
            raise RefusalError("bad_request", "The gzip body is cut short.")
