"""The packets of GDB's remote serial protocol, with their checksums and acknowledgements."""

import re
import socket
import time
from contextlib import suppress

from nnrig.errors import TargetError

TIMEOUT_SECONDS = 5.0
_LONGEST_PACKET = 1 << 21
_ATTEMPTS = 3
_START = re.compile(rb"[$%+-]")
_RUN = re.compile(rb"(.)((?:\*.)+)", re.DOTALL)
_STOP = re.compile(rb"[STWX][0-9a-fA-F]{2}.*", re.DOTALL)
_OUTPUT = re.compile(rb"O(?:[0-9a-fA-F]{2})*")


class GdbError(TargetError):
    """The server has gone or is silent, so nothing more can be asked of it."""


def escaped(data: bytes) -> bytes:
    return re.sub(rb"[#$}*]", lambda match: bytes([0x7D, match[0][0] ^ 0x20]), data)


def unescaped(data: bytes) -> bytes:
    return re.sub(rb"}(.)", lambda match: bytes([match[1][0] ^ 0x20]), data, flags=re.DOTALL)


def framed(body: bytes) -> bytes:
    return b"$%b#%02x" % (body, sum(body) % 256)


def _expanded(body: bytes) -> bytes:
    """After `*`, a byte less 29 says how often the one before is repeated."""
    if b"*" not in body:
        return body
    return _RUN.sub(lambda run: run[1] * (1 + sum(count - 29 for count in run[2][1::2])), body)


class Connection:
    """One request at a time. Acknowledgements stay on, since every server has them."""

    def __init__(self, stream: socket.socket, name: str, timeout: float = TIMEOUT_SECONDS) -> None:
        """`name` is the subject of messages, such as `The GDB server at HOST:PORT`."""
        self.name, self.timeout = name, timeout
        self.said = ""
        """The end of what the server has printed for its user."""
        self._stream, self._unread = stream, bytearray()
        self._owes_reply = False
        self._send(b"+")

    def close(self) -> None:
        """Lets the server read to the end first: closing with bytes unread would discard those on their way."""
        with suppress(OSError):
            self._stream.shutdown(socket.SHUT_WR)
            self._stream.settimeout(0.2)
            self._stream.recv(1 << 16)
        self._stream.close()

    def ask(self, request: bytes, timeout: float | None = None) -> bytes:
        self.tell(request)
        self._owes_reply = True
        return self._reply(request.startswith((b"?", b"vAttach", b"vRun")), timeout or self.timeout)

    def tell(self, request: bytes) -> None:
        """Returns once the server has acknowledged it. What the server sent before that is out of date."""
        if self._owes_reply:  # Ctrl-C came in the middle of a request
            self._owes_reply = False
            with suppress(GdbError):
                self._reply(False, self.timeout)
        for _ in range(_ATTEMPTS):
            self._send(framed(request))
            deadline = time.monotonic() + self.timeout
            while isinstance(answer := self._next(deadline), bytes):
                pass
            if answer is None:
                raise self._silence(self.timeout)
            if answer:
                return
        raise GdbError(f"{self.name} keeps refusing packets as damaged. Check the line to it.")

    def interrupt(self) -> None:
        self._send(b"\x03")

    def wait_for_stop(self, seconds: float) -> bytes | None:
        """The report of a stop, or of an error. None if the core still runs."""
        deadline = time.monotonic() + seconds
        while (packet := self._next(deadline)) is not None:
            if isinstance(packet, bytes) and packet != b"OK":
                return packet
        return None

    def _reply(self, takes_stop: bool, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while (packet := self._next(deadline)) is not None:
            if isinstance(packet, bytes) and (takes_stop or not _STOP.fullmatch(packet)):
                self._owes_reply = False
                return packet
        self._owes_reply = False
        raise self._silence(timeout)

    def _silence(self, seconds: float) -> GdbError:
        return GdbError(
            f"{self.name} did not answer within {seconds:g} s. Check that this is its port for GDB and that no other "
            "debugger is attached, or restart it."
        )

    def _next(self, deadline: float) -> bytes | bool | None:
        """A packet's body, or whether the server accepted ours. None at the deadline."""
        while True:
            start = _START.search(self._unread)
            del self._unread[: start.start() if start else len(self._unread)]
            if self._unread.startswith((b"+", b"-")):
                return self._unread.pop(0) == ord("+")
            end = self._unread.find(b"#")
            if 0 < end < len(self._unread) - 2:
                packet = bytes(self._unread[: end + 3])
                del self._unread[: end + 3]
                if (body := self._accept(packet)) is not None:
                    return body
            elif len(self._unread) > _LONGEST_PACKET:
                raise GdbError(f"{self.name} does not speak GDB's protocol. Check that this is its port for GDB.")
            elif not self._receive(deadline):
                return None

    def _accept(self, packet: bytes) -> bytes | None:
        """None for a notification, for console output, and for a damaged packet, which the server then repeats."""
        if packet.startswith(b"%"):
            return None
        body = packet[1:-3]
        is_whole = packet[-2:].lower() == b"%02x" % (sum(body) % 256)
        self._send(b"+" if is_whole else b"-")
        if not is_whole:
            return None
        if _OUTPUT.fullmatch(body := _expanded(body)):
            self.said = (self.said + bytes.fromhex(body[1:].decode()).decode(errors="replace"))[-2000:]
            return None
        return body

    def _receive(self, deadline: float) -> bool:
        if (seconds := deadline - time.monotonic()) <= 0:
            return False
        try:
            if hasattr(socket, "TCP_QUICKACK") and self._stream.family != socket.AF_UNIX:
                # A server that writes in small pieces would wait 40 ms for TCP to acknowledge the first.
                self._stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            self._stream.settimeout(seconds)
            more = self._stream.recv(1 << 18)
        except TimeoutError:
            return False
        except OSError as error:
            raise self._loss() from error
        if not more:
            raise self._loss()
        self._unread += more
        return True

    def _send(self, data: bytes) -> None:
        try:
            self._stream.settimeout(self.timeout)
            self._stream.sendall(data)
        except OSError as error:
            raise self._loss() from error

    def _loss(self) -> GdbError:
        return GdbError(
            f"{self.name} closed the connection. Its log says why: the board may be off or unplugged, its debug port "
            "locked, or a simulated core locked up. Correct that, and start the server again."
        )


def connect(host: str, port: int, timeout: float = TIMEOUT_SECONDS) -> Connection:
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        stream = socket.create_connection((host, port), timeout)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise GdbError(
            f"No GDB server answers at {place} ({reason}). Start one, such as OpenOCD, and check its port. Or let "
            "nnrig start pyOCD, with --target probe:CHIP."
        ) from error
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(stream, f"The GDB server at {place}", timeout)
