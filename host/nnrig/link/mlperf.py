"""The host's side of MLPerf Tiny's device protocol, as far as it takes to greet an image."""

import re
import time
from dataclasses import dataclass

from nnrig.errors import TargetError
from nnrig.link.port import Port

_READY = b"m-ready\r\n"
_DESCRIPTION = re.compile(rb"nnrig on ([^\r]*) at (\d+) Hz, build ([0-9a-f]+)\r\n.*?" + _READY, re.DOTALL)
_ASK_AGAIN_SECONDS = 1


@dataclass(frozen=True)
class MlperfGreeting:
    board: str
    clock_hz: int
    build_id: str


def greet(port: Port, timeout: float) -> MlperfGreeting:
    """Leaves no reply behind: one spare `m-ready` would shift all of the runner's."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        port.write(b"%help%")  # the first ends whatever half a command the board holds
        if found := _DESCRIPTION.search(_read_until_quiet(port, deadline)):
            return MlperfGreeting(found[1].decode(errors="replace"), int(found[2]), found[3].decode())
    raise TargetError(
        f"No MLPerf image answered on {port.url} at {port.baud} baud within {timeout:g} s. Check that the port is "
        "this board's, and that it can run at this rate."
    )


def _read_until_quiet(port: Port, deadline: float) -> bytes:
    received, heard = b"", time.monotonic()
    while time.monotonic() < min(heard + _ASK_AGAIN_SECONDS, deadline):
        if more := port.read():
            received, heard = received + more, time.monotonic()
    return received
