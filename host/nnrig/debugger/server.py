"""What a GDB server does for us: memory, a few registers, running and stopping, resets and flash."""

import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nnrig.debugger.packets import Connection, GdbError, escaped, unescaped
from nnrig.debugger.settings import Region
from nnrig.errors import TargetError
from nnrig.wording import printable

Register = Literal["sp", "lr", "pc", "xpsr", "control"]

_USUAL_NUMBERS = {
    **{name: (number, 4) for number, name in enumerate([*(f"r{n}" for n in range(13)), "sp", "lr", "pc"])},
    "xpsr": (25, 4),
}
"""GDB's own, which hold for a server that describes no registers."""
_USUAL_PACKET_SIZE, _LARGEST_PACKET_SIZE = 400, 1 << 20
_LARGEST_DOCUMENT, _MOST_DOCUMENTS = 1 << 20, 32
_RESET_SECONDS, _FLASH_SECONDS = 15, 300
_NO_CODE = 0xE0000000
_HEX = re.compile(rb"(?:[0-9a-fA-F]{2})+")
_ELEMENT = re.compile(r"<(reg|xi:include|memory)\s([^>]*?)(?:/>|>(.*?)</\1>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""([\w-]+)\s*=\s*["']([^"']*)["']""")


class RefusedError(TargetError):
    """The server answered with an error."""


@dataclass(frozen=True)
class Mapped:
    """A line of the server's memory map."""

    kind: str
    """`ram`, `rom` or `flash`."""
    region: Region
    block_size: int


class GdbServer:
    """The core stands still, except between `resume` and the `wait` or `halt` that sees it stop."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.name = connection, connection.name
        self.is_running = False
        self.lock = threading.RLock()
        """Held for each request, so that another thread can make one while the core stands still."""
        self._needs_waking = False
        """Renode switches off a core that has no firmware, until its monitor gives it a PC."""
        self._features = self._ask("qSupported:swbreak+;hwbreak+").decode(errors="replace").split(";")
        size = re.search(r"PacketSize=([0-9a-fA-F]+)", ";".join(self._features))
        packet_size = min(int(size[1], 16), _LARGEST_PACKET_SIZE) if size else _USUAL_PACKET_SIZE
        # In whole words, which RAM with ECC needs. Hex or escapes double them, and a request's head takes up to 32.
        self.chunk_size = max((packet_size - 32) // 64 * 32, 4)
        self._has_attached = self._ask("?").startswith((b"W", b"X"))
        if self._has_attached:
            self._attach()
        self._numbers = self._register_numbers()

    def read(self, address: int, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:  # a reply may be shorter than was asked for
            at, count = address + len(data), min(size - len(data), self.chunk_size)
            data += self._decoded(self._ask(f"m{at:x},{count:x}"), f"read 0x{at:08x}")[:count]
        return bytes(data)

    def write(self, address: int, data: bytes) -> None:
        """In hex: not every server takes binary, and OpenOCD answers OK to binary before it has tried."""
        for offset in range(0, len(data), self.chunk_size):
            at, chunk = address + offset, data[offset : offset + self.chunk_size]
            self._do(f"M{at:x},{len(chunk):x}:{chunk.hex()}", f"write 0x{at:08x}")

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def word_or_zero(self, address: int) -> int:
        """For a register that the core or the simulator may lack."""
        with suppress(RefusedError):
            return self.word(address)
        return 0

    def set_word(self, address: int, value: int) -> None:
        self.write(address, value.to_bytes(4, "little"))

    def has_register(self, name: Register) -> bool:
        return name in self._numbers

    def register(self, name: Register) -> int:
        number, size = self._numbers[name]
        if not (reply := self._ask(f"p{number:x}")):  # pyOCD reads registers only all at once
            before = sum(width for other, width in set(self._numbers.values()) if other < number)
            reply = self._ask("g")[2 * before : 2 * (before + size)]
        return int.from_bytes(self._decoded(reply, f"read the register {name}"), "little")

    def set_register(self, name: Register, value: int) -> None:
        number, size = self._numbers[name]
        self._do(f"P{number:x}={value.to_bytes(size, 'little').hex()}", f"set the register {name}")

    def set_breakpoint(self, address: int, in_flash: bool = False) -> None:
        self._do(f"Z{int(in_flash)},{address:x},2", f"set a breakpoint at 0x{address:08x}")

    def clear_breakpoint(self, address: int, in_flash: bool = False) -> None:
        self._ask(f"z{int(in_flash)},{address:x},2")

    def resume(self) -> None:
        with self.lock:
            if self._needs_waking:
                self._needs_waking = False
                self._monitor(f"cpu PC {self.register('pc') | 1:#x}")
                self._monitor("cpu IsHalted false")
            self.is_running = True
            self.connection.tell(b"c")

    def leave_running(self) -> None:
        """OpenOCD leaves the core stopped when GDB detaches. A Black Magic Probe hears nothing else until it does."""
        if self._has_attached:
            self._ask("D")
        else:
            self.resume()

    def wait(self, seconds: float) -> bool:
        """Whether the core has stopped."""
        if (report := self.connection.wait_for_stop(seconds)) is None:
            return False
        self.is_running = False
        if not report.startswith((b"S", b"T")):
            raise GdbError(
                f"{self.name} lost the core while it ran{self._its_words()}. The core has locked up, or the board "
                "has lost its power. Reset it, and start the server again."
            )
        return True

    def halt(self) -> None:
        if not self.is_running:
            return
        self.connection.interrupt()
        if not self.wait(self.connection.timeout):
            self.is_running = False  # a reset may still work
            raise TargetError(
                f"{self.name} cannot stop the core{self._its_words()}. It is locked up, asleep with its debug clock "
                "off, or held in reset. Cycle the board's power, and have the server connect under reset."
            )

    def reset(self) -> None:
        """Leaves the core at the first instruction of its firmware. The protocol has no request for that."""
        if self._has_attached:
            self._ask("vRun;", _RESET_SECONDS)
        elif self._is_qemu:
            self._monitor("system_reset")
        elif "t32extensions+" in self._features:  # Renode
            self._monitor("machine Reset")
            self._monitor("start")
            self._needs_waking = True
        else:
            self._reset_by_monitor()

    def keeps_host_time(self) -> bool:
        """Whether it is a simulator whose timers follow this computer's clock, as QEMU's do without -icount."""
        if not self._is_qemu:
            return False
        said = self.connection.said
        self._monitor("info jit")
        report, self.connection.said = self.connection.said, said
        return "Host - Guest clock" not in report

    @cached_property
    def _is_qemu(self) -> bool:
        return self._ask("qqemu.sstepbits").startswith(b"ENABLE")

    @cached_property
    def memory_map(self) -> list[Mapped]:
        """Empty if the server has none. OpenOCD calls all that is not flash `ram`."""
        if "qXfer:memory-map:read+" not in self._features:
            return []
        mapped = []
        for _, attributes, inside in self._elements("memory-map", ""):
            with suppress(KeyError, ValueError):
                region = Region(int(attributes["start"], 0), int(attributes["length"], 0))
                block = re.search(r"""blocksize["']\s*>\s*(\w+)""", inside)
                mapped.append(Mapped(attributes["type"], region, int(block[1], 0) if block else 0))
        return sorted(mapped, key=lambda each: each.region.start)

    def program(self, blocks: list[Region], address: int, data: bytes) -> None:
        """Erases these whole blocks, and writes. The server runs code of its own in RAM for that, and may reset."""
        for block in blocks:
            self._do(b"vFlashErase:%x,%x" % (block.start, block.size), f"erase the flash {block}", _FLASH_SECONDS)
        for offset in range(0, len(data), self.chunk_size):
            request = b"vFlashWrite:%x:" % (address + offset) + escaped(data[offset : offset + self.chunk_size])
            self._do(request, f"write the flash at 0x{address + offset:08x}", _FLASH_SECONDS)
        self._do(b"vFlashDone", f"write the flash at 0x{address:08x}", _FLASH_SECONDS)

    def _attach(self) -> None:
        """A Black Magic Probe starts with no target."""
        self._ask("!")
        self._monitor("swdp_scan")
        if not self._ask("vAttach;1", _RESET_SECONDS).startswith((b"S", b"T")):
            raise TargetError(
                f"{self.name} has no core to attach to{self._its_words()}. Check the board's power and its cable, and "
                "whether its debug port is locked."
            )

    def _reset_by_monitor(self) -> None:
        """J-Link's server knows only the second command. A failure may look like success, so the PC is checked."""
        for command in ("reset halt", "reset"):
            with suppress(RefusedError):  # by a core that cannot be stopped
                self.set_register("pc", _NO_CODE)
            if self._monitor(command) and self.register("pc") & ~1 != _NO_CODE:
                return
        raise TargetError(
            f"{self.name} could not reset the core{self._its_words()}. Make `monitor reset halt` work in GDB: the "
            "server may need the reset line, or to connect under reset."
        )

    def _monitor(self, command: str) -> bool:
        reply = self._ask(f"qRcmd,{command.encode().hex()}", _RESET_SECONDS)
        return reply == b"OK" or bool(_HEX.fullmatch(reply))  # pyOCD replies with the text

    def _register_numbers(self) -> dict[str, tuple[int, int]]:
        """With their sizes in bytes. QEMU lets single registers be set only once its description has been read."""
        numbers, number = dict(_USUAL_NUMBERS), 0
        waiting = self._elements("features", "target.xml") if "qXfer:features:read+" in self._features else []
        documents = 0
        while waiting:
            tag, attributes, _ = waiting.pop(0)
            if tag == "xi:include" and (documents := documents + 1) < _MOST_DOCUMENTS:
                waiting[:0] = self._elements("features", attributes.get("href", ""))
            elif tag == "reg":
                with suppress(KeyError, ValueError):
                    number = int(attributes.get("regnum", str(number)), 0)
                    numbers[attributes["name"].lower()] = number, min(-(-int(attributes["bitsize"]) // 8), 16)
                number += 1
        return numbers

    def _elements(self, kind: str, name: str) -> list[tuple[str, dict[str, str], str]]:
        """Tag, attributes and content. An XML parser would refuse QEMU's documents, for an undeclared namespace."""
        text, reply = b"", b"m"
        while reply.startswith(b"m") and len(text) < _LARGEST_DOCUMENT:
            reply = self._ask(f"qXfer:{kind}:read:{name}:{len(text):x},{self.chunk_size:x}")
            if not reply.startswith((b"m", b"l")) or reply == b"m":
                break
            text += unescaped(reply[1:])
        found = _ELEMENT.findall(re.sub(r"<!--.*?-->", "", text.decode(errors="replace"), flags=re.DOTALL))
        return [(tag, dict(_ATTRIBUTE.findall(attributes)), inside) for tag, attributes, inside in found]

    def _ask(self, request: str | bytes, timeout: float | None = None) -> bytes:
        with self.lock:
            return self.connection.ask(request.encode() if isinstance(request, str) else request, timeout)

    def _decoded(self, reply: bytes, what: str) -> bytes:
        if not _HEX.fullmatch(reply):
            raise self._refusal(what, reply)
        return bytes.fromhex(reply.decode())

    def _do(self, request: str | bytes, what: str, timeout: float | None = None) -> None:
        if (reply := self._ask(request, timeout)) != b"OK":
            raise self._refusal(what, reply)

    def _refusal(self, what: str, reply: bytes) -> RefusedError:
        answer = printable(reply[:80].decode(errors="replace")) or "that it lacks the request"
        return RefusedError(
            f"{self.name} could not {what}: it answered {answer}. See its log, and check the board's power and cable."
        )

    def _its_words(self) -> str:
        lines = self.connection.said.strip().splitlines()
        return f' (it said "{printable(lines[-1].strip())}")' if lines else ""
