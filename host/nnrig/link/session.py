"""Gets each request to the agent, and its reply back, over a line that loses and garbles bytes.

A request is repeated under the same sequence number until it is answered. The agent keeps its last reply, so
a repeat never runs a command again.
"""

import math
import secrets
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from nnrig.errors import TargetError
from nnrig.link import wire
from nnrig.link.advice import Advice
from nnrig.link.port import Port
from nnrig.link.wire import FIRST_BAUD, Frame
from nnrig.wording import count_of

_OK, _BUSY, _BOOTED, _DAMAGED = map(wire.constant, ("OK", "BUSY", "BOOTED", "DAMAGED"))
_NO_SESSION = wire.constant("NO_SESSION")

_END_OF_NOISE = b"\0"
"""Ends any half frame that the agent holds, which would swallow the next."""
_REPEAT_SECONDS = 0.5
_SIMULATOR_REPEAT_SECONDS = 2
NARROW_BYTES = 64
"""The longest write that the older on-board J-Link passes on whole while its drive is on, as it is when shipped."""
_WHILE_CONNECTING = ("HELLO", "ECHO", "SET_BAUD", "RESET", "TAKE_FAULT")
"""These meet boot messages and changes of rate, so their retries say nothing about the line."""
_WIDTH_ATTEMPTS = 2
_SPEED_UP_ATTEMPTS = 2
"""The agent also falls back when a busy host takes over a second to follow it."""
_WATCHDOG_SECONDS = 15
"""No board stays silent for longer while it works: by then its watchdog has reset it."""
_SIMULATOR_SLOWDOWN = 10
"""A simulator on a busy machine may be this much slower than the chip."""


class SessionLostError(TargetError):
    """The agent has restarted since it was greeted."""


class RefusedError(TargetError):
    def __init__(self, command: str, status: str, detail: int) -> None:
        super().__init__(f"The board refused {command} with {status} ({detail}). Reset it, and try again.")
        self.command, self.status, self.detail = command, status, detail


@dataclass
class _Wait:
    """What has happened since a request was first sent."""

    alive_at: float = field(default_factory=time.monotonic)
    sent_at: float = 0
    busy: bool = False
    repeat_soon: bool = True
    unanswered: int = 0
    """Repeats since the last whole frame."""
    junk: bytes = b""
    """The start of what has arrived since the last whole frame."""
    repeats: int = 0
    damaged: int = 0
    echoed: bool = False
    answered: set[int] = field(default_factory=set)
    """The sequence numbers of the replies."""


class Session:
    def __init__(self, port: Port, timeout: float, advice: Advice) -> None:
        self.port, self.timeout, self._advice = port, timeout, advice
        self.simulated = False
        self.repeats = 0
        self.repeats_on_silence = True
        """Off to count bytes on a clean line, where silence only means that a machine is busy."""
        self.is_narrow = False
        """The line garbles a write of more than NARROW_BYTES."""
        self._reader = wire.FrameReader()
        self._sequence = 0
        self._fast_baud: int | None = None
        self._has_answered = False
        self._requests = Counter[str]()
        """By how each went: `whole`, `damaged` or `unanswered`."""
        self._has_fallen_back = False

    def trouble(self) -> str | None:
        """What the line has cost so far, though every request got through."""
        damaged, unanswered = self._requests["damaged"], self._requests["unanswered"]
        causes = [f"{damaged:,} damaged"] * bool(damaged)
        causes += [f"{unanswered:,} unanswered for {_REPEAT_SECONDS:g} s"] * bool(unanswered)
        retried = f"{damaged + unanswered:,} of {count_of(self._requests.total(), 'request')}"
        troubles = [f"needed retries for {retried} ({', '.join(causes)})"] * bool(causes)
        troubles += [f"could not hold {self._fast_baud} baud, and ran at {FIRST_BAUD}"] * self._has_fallen_back
        if not troubles:
            return None
        return (
            f"The line to {self.port.url} {', and '.join(troubles)}. That costs time, and changes no result. "
            "Check the cable and its ground, and plug it in without a hub."
        )

    def open(self, timeout: float | None = None) -> bytes:
        """Starts afresh, whatever an earlier host left behind, and returns the greeting."""
        self._sequence = secrets.randbits(16)  # so that no reply to an earlier host passes for ours
        return self.request("HELLO", timeout=timeout)

    def measure_width(self) -> None:
        """Finds out whether the line is narrow. That takes no time-out, which a slow line would fail as well.

        A long request is sent once, with a short one behind it. The agent answers in order, so by the short one's
        reply the long one has been answered or lost.
        """
        for _ in range(_WIDTH_ATTEMPTS):
            self.port.write(self._next_request("ECHO", bytes(range(1, 2 * NARROW_BYTES))))
            long_one, wait = self._sequence, _Wait()
            self._ask("ECHO", _END_OF_NOISE + self._next_request("ECHO"), self.timeout, wait)
            self.is_narrow = long_one not in wait.answered
            if not self.is_narrow:
                return

    def speed_up(self, baud: int) -> None:
        """If the line cannot carry this rate, both ends find each other at the first rate again."""
        for _ in range(_SPEED_UP_ATTEMPTS):
            if not self.port.sets_baud or baud == self.port.baud or not self.port.supports(baud):
                return
            self.request("SET_BAUD", wire.number(baud))
            self._fast_baud = baud
            self.port.set_baud(baud)
            time.sleep(0.005)  # the agent changes over once its last byte has left
            self.request("ECHO", bytes(range(NARROW_BYTES // 2 if self.is_narrow else 256)))
        self._has_fallen_back |= baud != self.port.baud and not self.port.noise

    def slow_down(self) -> None:
        """Spares the next host a second's wait. The agent manages without it."""
        if self.port.baud != FIRST_BAUD:
            self.simulated = False
            with suppress(TargetError):
                self.request("SET_BAUD", wire.number(FIRST_BAUD), timeout=0.3)

    def request(self, command: str, body: bytes = b"", timeout: float | None = None) -> bytes:
        """Runs WIRE_<command> exactly once, or raises; returns the reply's body."""
        request = self._next_request(command, body)
        if command == "HELLO":
            request = _END_OF_NOISE + request
        reply = self._ask(command, request, timeout or self.timeout, wait := _Wait(busy=command in ("RUN", "SPIN")))
        if command not in _WHILE_CONNECTING and not self.port.noise:
            # Silence is no loss while the board works, or while a simulator waits for its host.
            is_lost = wait.repeats and not (wait.busy or self.simulated)
            self._requests["damaged" if wait.damaged else "unanswered" if is_lost else "whole"] += 1
        return reply

    def _next_request(self, command: str, body: bytes = b"") -> bytes:
        self._sequence = (self._sequence + 1) % (1 << 16)
        return wire.encode(Frame(wire.constant(command), self._sequence, body))

    def _ask(self, command: str, request: bytes, timeout: float, wait: _Wait) -> bytes:
        reply = self._exchange(request, timeout, wait)
        if reply.code == _NO_SESSION:
            raise SessionLostError(f"The board on {self.port.url} has restarted.")
        if reply.code != _OK:
            detail = int.from_bytes(reply.body[:4], "little")
            raise RefusedError(command, wire.name_of("WireStatus", reply.code), detail)
        return reply.body

    def _exchange(self, request: bytes, timeout: float, wait: _Wait) -> Frame:
        silence = _SIMULATOR_REPEAT_SECONDS if self.simulated else _REPEAT_SECONDS
        silence = silence if self.repeats_on_silence else math.inf
        while True:
            # A reply that is known to be lost is asked for at once, but a stream of junk gets no flood back.
            pause = 0.02 * (wait.damaged > 3) if wait.repeat_soon else silence
            if not wait.sent_at or time.monotonic() - wait.sent_at >= pause:
                self._send(request, wait)
            data = self.port.read()
            wait.junk = (wait.junk + data)[:200]
            replies = [frame for frame in self._reader.feed(data) if self._is_reply(frame, wait)]
            if replies and replies[0]:
                return replies[0]
            if (waited := time.monotonic() - wait.alive_at) > self._patience(wait, timeout):
                raise TargetError(self._explain(wait, waited))

    def _send(self, request: bytes, wait: _Wait) -> None:
        if wait.sent_at:
            self.repeats += 1
            wait.repeats += 1
            working = wait.busy and not wait.junk and time.monotonic() - wait.alive_at < _WATCHDOG_SECONDS / 2
            wait.unanswered += not working
        # After a reset, or a second of garbage, the agent is back at the first rate: look for it at both.
        if self._fast_baud and wait.unanswered > 2:
            self.port.set_baud(FIRST_BAUD if self.port.baud == self._fast_baud else self._fast_baud)
        self.port.write(_END_OF_NOISE + request if wait.sent_at else request)
        wait.sent_at, wait.repeat_soon = time.monotonic(), False

    def _is_reply(self, frame: Frame | None, wait: _Wait) -> bool:
        if frame is None:
            wait.damaged += 1
            wait.repeat_soon = True
            return False
        if frame.code < _OK:
            wait.echoed = True
            return False
        if frame.version != wire.VERSION:
            step = "Update nnrig, or replace the firmware. " if frame.version > wire.VERSION else ""
            raise TargetError(
                f"The firmware on {self.port.url} speaks version {frame.version} of the protocol, and this "
                f"nnrig version {wire.VERSION}. {step}{self._advice.renew}"
            )
        wait.unanswered, wait.junk = 0, b""
        self._has_answered = True
        if frame.code == _BUSY:  # also with a killed host's command
            wait.busy, wait.alive_at = True, time.monotonic()
        elif frame.code in (_BOOTED, _DAMAGED):
            wait.damaged += frame.code == _DAMAGED
            wait.repeat_soon = True
        else:
            wait.answered.add(frame.sequence)
            return frame.sequence == self._sequence
        return False

    def _patience(self, wait: _Wait, timeout: float) -> float:
        if wait.damaged > 20:  # not slow, but garbled
            return timeout
        return (timeout + _WATCHDOG_SECONDS * wait.busy) * (_SIMULATOR_SLOWDOWN if self.simulated else 1)

    def _explain(self, wait: _Wait, waited: float) -> str:
        url, flash = self.port.url, self._advice.flash
        if wait.echoed:
            return f"{url} only echoes what it is sent. It is a loopback, or other firmware: run {flash}."
        if self._has_answered and wait.damaged:
            return (
                f"The line to {url} is too noisy: no whole reply in {waited:.0f} s, and {wait.damaged} damaged "
                "frames. Check the cable and its ground, and plug it in without a hub."
            )
        if self._has_answered:
            return f"The board on {url} stopped answering for {waited:.0f} s. Check its power, and reset it."
        if not wait.junk:
            return (
                f"{url} is open, but nothing answered in {waited:.0f} s. Check that it is the board's port and "
                f"that the board has power, and put the firmware on it with {flash}."
            )
        if sum(byte in b"\t\r\n\x1b" or 32 <= byte < 127 for byte in wait.junk) > 0.9 * len(wait.junk):
            sample = wait.junk[:60].decode("ascii", errors="replace").strip()
            return f"The board on {url} runs other firmware, which said {sample!r}. Run {flash}."
        return (
            f"Bytes arrive on {url}, but none formed a frame in {waited:.0f} s. The baud rate is likely wrong: the "
            f"agent starts at {FIRST_BAUD}, 8N1. If that is right, check the cable, or run {flash}."
        )
