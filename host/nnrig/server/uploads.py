"""Puts an upload together from its request, or from the requests that carry its blocks."""

import math
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl

from starlette.datastructures import QueryParams

from nnrig.client.protocol import UPLOAD
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.files import Content
from nnrig.frontends import tflite
from nnrig.nnm.reader import is_nnm
from nnrig.options import compile_options
from nnrig.server.bodies import MULTIPART, RAW_TYPES, Part, split
from nnrig.server.limits import BODIES_IN_MEMORY, Limits, RefusalError
from nnrig.server.query import flag, single, whole_number
from nnrig.wording import printable

MAX_BLOCKS = 65_536
_NAME_LENGTH = 100


@dataclass(frozen=True)
class Upload:
    model: Content
    labels: Content | None


@dataclass
class _Pending:
    left: int
    data: bytearray = field(default_factory=bytearray)
    labels: Content | None = None
    heard_at: float = field(default_factory=time.monotonic)


def options_in(query: QueryParams) -> CompileOptions:
    return compile_options(
        optimize=single(query, "optimize", "speed"),
        keep_inputs=flag(query, "keep_inputs"),
        keep_tensor=query.getlist("keep_tensor"),
        tie_state=query.getlist("tie_state"),
        input_shape=query.getlist("input_shape"),
        dynamic_dims=query.getlist("dynamic_dims"),
        ram_budget=single(query, "ram_budget", "") or None,
        flash_budget=single(query, "flash_budget", "") or None,
    )


class Uploads:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pending: dict[Hashable, _Pending] = {}

    @contextmanager
    def taking(self, sender: Hashable, body: Part, name: str) -> Iterator[Upload | int]:
        """The whole upload, or else how many blocks are still to come.

        Earlier blocks count as half done while the last waits for the device. After a 429, that can be sent again.
        """
        taken, earlier = self._take(sender, body, name)
        if not earlier:
            yield taken
            return
        self._pending[waiting := object()] = replace(earlier, heard_at=math.inf)
        try:
            yield taken
        except RefusalError as refusal:
            if refusal.status == 429:
                self._pending.setdefault(sender, replace(earlier, heard_at=time.monotonic()))
            raise
        finally:
            del self._pending[waiting]

    def _take(self, sender: Hashable, body: Part, name: str) -> tuple[Upload | int, _Pending | None]:
        """With what came before the block that completes an upload."""
        oldest = time.monotonic() - self._limits.silence
        self._pending = {key: each for key, each in self._pending.items() if each.heard_at > oldest}
        if body.kind != MULTIPART and not body.data.startswith(b"block_count="):
            if body.kind not in RAW_TYPES:
                raise RefusalError(415, f"A model is not {body.kind[:100]}. Send it as {RAW_TYPES[0]}.")
            return Upload(Content(_plain(name), body.data), None), None
        parts = _parts(body)
        if announced := parts.get("block_count"):
            self._announce(sender, whole_number("block_count", announced.data.decode("latin-1").strip(), 1, MAX_BLOCKS))
        earlier = self._pending.pop(sender, None)
        pending = earlier or _Pending(1)
        if labels := parts.get("labels"):
            pending.labels = Content(_plain(labels.filename or "labels"), labels.data)
        if block := parts.get("block_content"):
            self._check(pending, block.data)
            if pending.left == 1:
                model = Content(_plain(name or block.filename), b"".join([pending.data, block.data]))
                return Upload(model, pending.labels), earlier
            pending.data += block.data
            pending.left -= 1
        self._pending[sender] = replace(pending, heard_at=time.monotonic())
        return pending.left, None

    def _announce(self, sender: Hashable, count: int) -> None:
        if sender in self._pending and self._pending[sender].data:
            raise RefusalError(
                409, f"An upload from this address is half done. Wait, or give yours a header {UPLOAD}: ANY-NAME."
            )
        if sender not in self._pending and len(self._pending) >= BODIES_IN_MEMORY:
            raise RefusalError(429, f"{len(self._pending)} uploads are half done. Try again.")
        self._pending[sender] = _Pending(count)

    def _check(self, pending: _Pending, block: bytes) -> None:
        if pending.data and (is_nnm(block) or tflite.recognises(block)):
            raise RefusalError(
                409, f"Two uploads from this address got mixed up. Start again, with a header {UPLOAD}: ANY-NAME."
            )
        if len(pending.data) + len(block) > self._limits.body:
            raise RefusalError(413, f"The model has over {self._limits.body:,} bytes. Raise the server's --max-body.")


def _parts(body: Part) -> dict[str | None, Part]:
    if body.kind == MULTIPART:
        parts = split(body)
    else:
        parts = [Part(text.encode(), name=name) for name, text in parse_qsl(body.data[:100].decode("latin-1"), True)]
    by_name = {part.name: part for part in parts}
    if len(by_name) < len(parts) or by_name.keys() - {"block_count", "block_content", "labels"}:
        names = ", ".join(repr(str(part.name)[:40]) for part in parts[:5])
        raise InputError(f"The body has the parts {names}. Send block_count, block_content or labels, each once.")
    if not by_name.keys() - {"labels"}:
        raise InputError("The body has no model. Send it as the part block_content.")
    return by_name


def _plain(name: str) -> str:
    """It is never a path here: it only names the model in replies."""
    return printable(name.replace("\\", "/").rpartition("/")[2]).replace("\n", " ")[-_NAME_LENGTH:] or "model"
