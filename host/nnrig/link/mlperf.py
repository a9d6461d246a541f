"""The host's side of MLPerf Tiny's device protocol, as far as it takes to greet an image."""

import re
import secrets
import time
from dataclasses import dataclass

from nnrig.errors import TargetError
from nnrig.link.port import Port

_READY = b"m-ready\r\n"
_DESCRIPTION = re.compile(rb"nnrig on ([^\r]*) at (\d+) Hz, build ([0-9a-f]+)\r\n")
_TROUBLE = re.compile(rb"e-\[((?:The model did not load|Restarted after)[ -~]*)]")
_KEPT_BYTES = 1 << 16
_ASK_AGAIN_SECONDS = 1


@dataclass(frozen=True)
class MlperfGreeting:
    board: str
    clock_hz: int
    build_id: str


def greet(port: Port, timeout: float) -> MlperfGreeting:
    """Leaves no reply behind, however late they come: one spare `m-ready` would shift all of the runner's."""
    received, last_reply = b"", b""
    deadline = (ask_at := time.monotonic()) + timeout
    while (now := time.monotonic()) < deadline:
        found = _DESCRIPTION.search(received)
        if found and last_reply in received:
            return MlperfGreeting(found[1].decode(errors="replace"), int(found[2]), found[3].decode())
        if not found and now >= ask_at:
            # The first % ends whatever half a command the board holds. The refusal of an unknown word repeats it.
            word = secrets.token_hex(4).encode()
            port.write(b"%help%" + word + b"%")
            ask_at, last_reply = now + _ASK_AGAIN_SECONDS, word + b"]\r\n" + _READY
        received = received[-_KEPT_BYTES:] + port.read()
    if trouble := _TROUBLE.search(received):
        raise TargetError(f"The MLPerf image on {port.url} does not start. It says: {trouble[1].decode()}.")
    raise TargetError(
        f"No MLPerf image answered on {port.url} at {port.baud} baud within {timeout:g} s. Check that the port is "
        "this board's, and that it can run at this rate."
    )
