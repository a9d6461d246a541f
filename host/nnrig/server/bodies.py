"""Reads request bodies within the limits, and splits them into parts."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from nnrig.errors import InputError
from nnrig.server.limits import BODIES_IN_MEMORY, MAX_PARTS, Limits, RefusalError

MULTIPART = "multipart/form-data"
RAW_TYPES = ("application/octet-stream", "application/x-www-form-urlencoded", "")
"""curl's --data-binary calls any bytes a form."""


@dataclass(frozen=True)
class Part:
    """A whole body is a part with no name."""

    data: bytes
    kind: str = ""
    """The media type, without its `parameters`."""
    parameters: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    filename: str = ""


class Bodies:
    """A body is read before its request waits for the device, so a slow client holds up nobody."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._held = limits, 0

    @asynccontextmanager
    async def holding(self, request: Request, has_lease: bool) -> AsyncIterator[Part]:
        """The body counts against the server's memory until the block ends.

        A lease's holder has room for one more, or those who wait for it would shut it out.
        """
        self._check_size(int(request.headers.get("content-length", 0)))
        if (encoding := request.headers.get("content-encoding", "identity").lower()) != "identity":
            raise RefusalError(415, f"The body is encoded as {encoding[:40]!r}. Send it as it is.")
        data, size, chunks = bytearray(), 0, request.stream()
        try:
            while chunk := await self._next(chunks):
                self._check_size(size + len(chunk))
                if self._held + len(chunk) > (BODIES_IN_MEMORY + has_lease) * self._limits.body:
                    raise RefusalError(429, "The server holds too many large requests. Try again.")
                size, self._held = size + len(chunk), self._held + len(chunk)
                data += chunk
            whole = Part(bytes(data), *_header(request.headers.get("content-type")))
            data.clear()
            yield whole
        finally:
            self._held -= size

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes:
        try:
            async with asyncio.timeout(self._limits.silence):
                return await anext(chunks)
        except TimeoutError:
            raise RefusalError(408, f"The body paused for {self._limits.silence:g} s. Send it again.") from None

    def _check_size(self, size: int) -> None:
        if size > self._limits.body:
            raise RefusalError(
                413, f"The body has over {self._limits.body:,} bytes. Send less, or raise the server's --max-body."
            )


def _header(value: str | bytes | None) -> tuple[str, dict[str, str]]:
    main, options = parse_options_header(value)
    return main.decode(errors="replace"), {
        key.decode(errors="replace"): text.decode(errors="replace") for key, text in options.items()
    }


def split(body: Part) -> list[Part]:
    """Starlette's own parser reads a part with no file name as text, which would spoil a tensor."""
    if body.kind != MULTIPART:
        return [body] if body.data else []
    found: list[tuple[list[list[bytes]], bytearray]] = []
    """Each part's headers as name and value, and its data."""
    has_ended = []

    def begin() -> None:
        if len(found) == MAX_PARTS:
            raise RefusalError(413, f"The body has over {MAX_PARTS} parts. Send one for each input.")
        found.append(([[b"", b""]], bytearray()))

    def header_text(side: int) -> Any:
        def add(data: bytes, start: int, end: int) -> None:
            found[-1][0][-1][side] += data[start:end]

        return add

    callbacks: Any = {
        "on_part_begin": begin,
        "on_header_field": header_text(0),
        "on_header_value": header_text(1),
        "on_header_end": lambda: found[-1][0].append([b"", b""]),
        "on_part_data": lambda data, start, end: found[-1][1].extend(memoryview(data)[start:end]),
        "on_end": lambda: has_ended.append(True),
    }
    try:
        MultipartParser(body.parameters.get("boundary", ""), callbacks).write(body.data)
    except (FormParserError, UnicodeError):
        has_ended.clear()
    if body.data and not has_ended:
        raise InputError("The multipart body is damaged or cut short. Let curl's -F write it and its Content-Type.")
    return [_part({name.lower(): value for name, value in headers}, bytes(data)) for headers, data in found]


def _part(headers: dict[bytes, bytes], data: bytes) -> Part:
    disposition = _header(headers.get(b"content-disposition"))[1]
    name, filename = disposition.get("name", ""), disposition.get("filename", "")
    # The examples of another ModelRunner call each part `file`, and put its name at the end of the file name.
    filename, *hidden = re.split("[;,]name=", filename, maxsplit=1)
    return Part(data, *_header(headers.get(b"content-type")), hidden[0] if hidden else name, filename)
