"""Puts an upload together from its request, or from the requests that carry its blocks."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl

from starlette.datastructures import QueryParams

from nnrig.client.protocol import UPLOAD
from nnrig.compiler import CompileOptions
from nnrig.compiler.options import compile_options
from nnrig.errors import InputError, NnrigError, UnsupportedError
from nnrig.files.access import Content
from nnrig.frontends import tflite
from nnrig.nnm.reader import is_nnm
from nnrig.server.bodies import MULTIPART, RAW_TYPES, Part, split
from nnrig.server.limits import BODIES_IN_MEMORY, Limits, RefusalError
from nnrig.server.query import flag, single, whole_number
from nnrig.targets import Model
from nnrig.wording import printable

MAX_BLOCKS = 65_536
_NAME_LENGTH = 100


@dataclass(frozen=True)
class Sender:
    address: str | None
    name: str | None
    """From its header."""


@dataclass(frozen=True)
class Upload:
    model: Content
    labels: Content | None


@dataclass
class _Pending:
    left: int
    data: bytearray = field(default_factory=bytearray)
    labels: Content | None = None
    heard_at: float = math.inf


def options_in(query: QueryParams) -> CompileOptions:
    return compile_options(
        optimize=single(query, "optimize", "speed"),
        keep_inputs=flag(query, "keep_inputs"),
        keep_tensor=query.getlist("keep_tensor"),
        tie_state=query.getlist("tie_state"),
        slide=single(query, "slide", "") or None,
        input_shape=query.getlist("input_shape"),
        dynamic_dims=query.getlist("dynamic_dims"),
        end_at=query.getlist("end_at"),
        ram_budget=single(query, "ram_budget", "") or None,
        flash_budget=single(query, "flash_budget", "") or None,
        fast_ram=single(query, "fast_ram", "") or None,
    )


class Uploads:
    """Nothing in a block says whose it is. So at any sign that one sender is two clients, both lose their blocks."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pending: dict[object, _Pending] = {}
        self._barred: dict[Sender, float] = {}
        """When each was last heard whose upload broke off: the rest of its blocks may still come."""

    @contextmanager
    def taking(self, sender: Sender, body: Part, name: str, options: CompileOptions) -> Iterator[Upload | int]:
        """The whole upload, or else how many blocks are still to come.

        Earlier blocks count as half done while the last waits for the device. After a 429, that can be sent again.
        """
        taken, earlier = self._take(sender, body, name, options)
        if not earlier:
            yield taken
            return
        self._pending[waiting := object()] = replace(earlier, heard_at=math.inf)
        try:
            yield taken
        except RefusalError as refusal:
            if refusal.status == 429:
                if sender in self._pending or sender in self._barred:
                    raise self._mixed_up(sender) from None
                self._pending[sender] = replace(earlier, heard_at=time.monotonic())
            raise
        finally:
            del self._pending[waiting]

    def _take(
        self, sender: Sender, body: Part, name: str, options: CompileOptions
    ) -> tuple[Upload | int, _Pending | None]:
        """With what came before the block that completes an upload."""
        self._forget_the_silent()
        if body.kind != MULTIPART and not body.data.startswith(b"block_count="):
            if body.kind not in RAW_TYPES:
                raise RefusalError(415, f"A model is not {body.kind[:100]}. Send it as {RAW_TYPES[0]}.")
            return Upload(Content(_plain(name), body.data), None), None
        parts = _parts(body)
        block, count, labels = parts.get("block_content"), _count(parts), _labels(parts)
        if count and count > 1:
            self._announce(sender, count)
        elif not block:
            if labels:
                raise InputError("A model in one block needs its labels in the same request. Send both parts at once.")
            return 1, None  # nothing is kept, so any number of clients can do this at once
        elif count or (sender not in self._pending and sender not in self._barred):
            return _joined(b"", block, name, labels), None
        elif sender in self._barred:
            if not _is_whole(block.data, options):
                raise self._mixed_up(sender)
            return _joined(b"", block, name, labels), None
        elif self._is_anothers(sender, block.data, options):
            raise self._mixed_up(sender)

        pending = self._pending[sender]
        pending.labels, pending.heard_at = labels or pending.labels, time.monotonic()
        if block:
            if len(pending.data) + len(block.data) > self._limits.body:
                self._bar(sender)
                raise RefusalError(
                    413, f"The model has over {self._limits.body:,} bytes. Raise the server's --max-body."
                )
            if pending.left == 1:
                return _joined(pending.data, block, name, pending.labels), self._pending.pop(sender)
            pending.data += block.data
            pending.left -= 1
        return pending.left, None

    def _forget_the_silent(self) -> None:
        oldest = time.monotonic() - self._limits.silence
        self._pending = {key: each for key, each in self._pending.items() if each.heard_at > oldest}
        self._barred = {key: heard_at for key, heard_at in self._barred.items() if heard_at > oldest}

    def _announce(self, sender: Sender, count: int) -> None:
        if sender in self._pending or sender in self._barred:
            raise self._mixed_up(sender)
        if len(self._pending) >= BODIES_IN_MEMORY:
            raise RefusalError(429, f"{len(self._pending)} uploads are half done. Try again.")
        self._pending[sender] = _Pending(count)

    def _is_anothers(self, sender: Sender, block: bytes, options: CompileOptions) -> bool:
        if self._pending[sender].data and (is_nnm(block) or tflite.recognises(block)):
            return True
        return sender.name is None and _is_whole(block, options)

    def _bar(self, sender: Sender) -> None:
        self._pending.pop(sender, None)
        self._barred[sender] = time.monotonic()

    def _mixed_up(self, sender: Sender) -> RefusalError:
        self._bar(sender)
        return RefusalError(
            409,
            "An upload from this address overlapped another or broke off, so its blocks were dropped. Send the model "
            f"as the body; or start again with a name of your own in the header {UPLOAD}, or after "
            f"{self._limits.silence:g} s without a block.",
        )


def _is_whole(block: bytes, options: CompileOptions) -> bool:
    try:
        Model.parse(block, "The block", None, options)
    except NnrigError as error:
        return isinstance(error, UnsupportedError)
    return True


def _joined(earlier: bytes | bytearray, block: Part, name: str, labels: Content | None) -> Upload:
    return Upload(Content(_plain(name or block.filename), b"".join([earlier, block.data])), labels)


def _count(parts: dict[str | None, Part]) -> int | None:
    part = parts.get("block_count")
    return whole_number("block_count", part.data.decode("latin-1").strip(), 1, MAX_BLOCKS) if part else None


def _labels(parts: dict[str | None, Part]) -> Content | None:
    return Content(_plain(part.filename or "labels"), part.data) if (part := parts.get("labels")) else None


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
