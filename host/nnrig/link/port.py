"""A serial port by device name or pyserial URL, whose failures say what to do."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from nnrig.errors import InputError, TargetError
from nnrig.link.noise import Noise
from nnrig.link.wire import FIRST_BAUD

_POLL_SECONDS = 0.02
_PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
with suppress(ImportError):
    import termios

    _PORT_ERRORS += (termios.error,)  # which pyserial lets through, on the hosts that have it


class PortLostError(TargetError):
    """The port is not there, or no longer: it may come back."""


class Port:
    """Holds the port's lock until it is closed, and counts the bytes that cross it."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.bytes_sent = self.bytes_received = 0
        self.noise: Noise | None = None
        self._serial = _open(url)

    def close(self) -> None:
        with suppress(*_PORT_ERRORS):
            self._serial.close()

    @property
    def sets_baud(self) -> bool:
        """False for a plain socket, whose far end keeps the rate that its server chose."""
        return not self.url.lower().startswith("socket://")

    @property
    def baud(self) -> int:
        return self._serial.baudrate

    def set_baud(self, baud: int) -> None:
        if baud != self.baud:
            with self._in_use():
                self._serial.baudrate = baud

    def supports(self, baud: int) -> bool:
        """Tries the rate out while the line is quiet."""
        before = self.baud
        try:
            self.set_baud(baud)
        except (ValueError, PortLostError):
            return False
        finally:
            self.set_baud(before)
        return True

    def write(self, data: bytes) -> None:
        self.bytes_sent += len(data)
        # A port that takes nothing is a board that answers nothing, which the session reports.
        with self._in_use(), suppress(serial.SerialTimeoutException):
            self._serial.write(self.noise.apply(data) if self.noise else data)

    def read(self) -> bytes:
        """What has arrived, after waiting a moment for the first byte."""
        with self._in_use():
            data = bytearray(self._serial.read(1))
            # A socket:// port says only whether any byte waits, not how many.
            while data and len(data) < 4096 and (waiting := self._serial.in_waiting):
                data += self._serial.read(waiting)
        self.bytes_received += len(data)
        return self.noise.apply(bytes(data)) if self.noise else bytes(data)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            raise PortLostError(
                f"The port {self.url} went away. Check the cable, or that the simulated board still runs."
            ) from error


def _open(url: str) -> serial.Serial:
    if not url:
        raise InputError("No port was named. Give one, such as serial:/dev/ttyACM0; `nnrig boards` lists them.")
    # pyserial's RFC 2217 client refuses a write time-out, and has one of its own.
    write_timeout = None if url.lower().startswith("rfc2217://") else 1
    try:
        return serial.serial_for_url(
            url, FIRST_BAUD, timeout=_POLL_SECONDS, write_timeout=write_timeout, exclusive=True
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{url!r} is not a port ({error}). Give a device, socket://HOST:PORT or rfc2217://HOST:PORT."
        ) from error
    except _PORT_ERRORS as error:
        raise _explain(url, error) from error


def _explain(url: str, error: Exception) -> TargetError:
    code = getattr(error, "errno", None)
    if on_windows := re.search(r"^could not open port .*: (FileNotFound|Permission)Error\(", str(error)):
        code = errno.ENOENT if on_windows[1] == "FileNotFound" else errno.EBUSY  # it denies a port that is open
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return PortLostError(f"There is no port {url}. Plug the board in; `nnrig boards` lists those attached.")
    if code in (errno.EACCES, errno.EPERM):
        return TargetError(
            f"You may not open {url}. Join the group that owns it (on Debian and Ubuntu: "
            "`sudo usermod -aG dialout $USER`), then log in again."
        )
    if code in (errno.EBUSY, errno.EAGAIN):
        return TargetError(f"The port {url} is in use. Close the terminal or the other nnrig that holds it.")
    if "://" in url:
        return TargetError(f"{url} cannot be reached ({error.__context__ or error}). Check its address and its server.")
    return TargetError(f"{url} cannot be opened as a serial port ({error}). `nnrig boards` lists those attached.")
