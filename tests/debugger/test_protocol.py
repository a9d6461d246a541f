"""GDB's protocol, against a scripted server with the habits and the failures of others."""

import itertools
import re
import socket
import threading
from contextlib import closing, contextmanager, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig import Rig, TargetError, UnsupportedError
from nnrig.debugger.core import identify, make_safe_to_load
from nnrig.debugger.packets import Connection, GdbError
from nnrig.debugger.server import GdbServer

CPUID, ISAR3, MVFR0, DHCSR, CCR, CCSIDR = 0xE000ED00, 0xE000ED6C, 0xE000EF40, 0xE000EDF0, 0xE000ED14, 0xE000ED80
DOCUMENTS = {
    "target.xml": '<target><!-- <reg name="x" bitsize="8"/> --><xi:include href="core.xml"/>'
    "<feature><reg name='xPSR' bitsize='32'/><reg name='control' bitsize='3' regnum='0x20'></reg></feature></target>",
    "core.xml": "".join(f'<reg name="{name}" bitsize="32"/>' for name in [*"abcdefghijklm", "sp", "lr", "pc"]),
}


def packet(body):
    return b"$" + body + b"#" + format(sum(body) & 255, "02x").encode()


def run_length_coded(body):
    """Runs of 7 and 8 would need the bytes # and $."""
    runs = [(bytes([byte]), len(list(run))) for byte, run in itertools.groupby(body)]
    return b"".join(b + b"*" + bytes([n + 28]) if 3 < n < 98 and n not in (7, 8) else b * n for b, n in runs)


class Scripted:
    def __init__(self, words=None, replies=None, packet_size=0x60, is_noisy=False):
        self.memory, self.requests, self.replies = {}, [], replies or {}
        self.packet_size, self.is_noisy = packet_size, is_noisy
        self.pc = "00000000"
        for address, word in (words or {}).items():
            self.memory |= dict(enumerate(word.to_bytes(4, "little"), address))

    def serve(self, stream):
        unread, last, turns = b"", b"", itertools.count()
        with stream, suppress(OSError):
            stream.sendall(packet(b"T02thread:01;"))  # as QEMU greets
            while more := stream.recv(4096):
                unread += more
                while found := re.match(rb"[+\x03]|(-)|\$([^#]*)#..", unread, re.DOTALL):
                    unread = unread[found.end() :]
                    if found[1]:
                        stream.sendall(last)
                    elif found[2] is not None and self.is_noisy and next(turns) % 3 == 0:
                        stream.sendall(b"-")
                    elif found[2] is not None:
                        self.requests.append(found[2])
                        reply = self.replies.get(found[2].decode("latin-1"), self.answer(found[2].decode("latin-1")))
                        last = b"" if reply is None else packet(run_length_coded(reply.encode()))
                        noise = packet(b"O") + packet(b"O68690a") + b"%oocd_keepalive:00#00" + last[:-2] + b"zz"
                        stream.sendall(b"+" + (noise if self.is_noisy and last else last))

    def answer(self, request):
        if request.startswith("qSupported"):
            return f"PacketSize={self.packet_size:x};qXfer:features:read+"
        if found := re.fullmatch(r"qXfer:features:read:(.*):(\w+),(\w+)", request):
            part = DOCUMENTS[found[1]][int(found[2], 16) :][: int(found[3], 16)]
            return f"m{part}" if part else "l"
        if found := re.fullmatch(r"m(\w+),(\w+)", request):
            start, size = int(found[1], 16), min(int(found[2], 16), 20)
            return bytes(self.memory.get(start + index, 0) for index in range(size)).hex()
        if found := re.fullmatch(r"M(\w+),\w+:(\w*)", request):
            self.memory |= dict(enumerate(bytes.fromhex(found[2]), int(found[1], 16)))
        if request.startswith("Pf="):
            self.pc = request[3:]
        if request.startswith("qRcmd,") and request not in self.replies:
            self.pc = "00010000"
        return {"?": "S05", "c": None, "pf": self.pc, "qqemu.sstepbits": ""}.get(request, "OK")


@contextmanager
def talking_to(scripted, timeout=60):
    ours, theirs = socket.socketpair()
    threading.Thread(target=scripted.serve, args=(theirs,), daemon=True).start()
    with closing(Connection(ours, "The server", timeout)) as connection:
        yield GdbServer(connection)


@contextmanager
def listening(serve):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lambda: serve(listener.accept()[0]), daemon=True).start()
        yield f"gdb:127.0.0.1:{listener.getsockname()[1]},ram=0x20000000:128K"


BYTES = st.lists(st.tuples(st.sampled_from(b"\0\x11#$}*\x03\xe0") | st.integers(0, 255), st.integers(1, 60))).map(
    lambda runs: b"".join(bytes([byte]) * count for byte, count in runs)
)


@given(BYTES, st.integers(0x60, 0x200), st.booleans())
def test_memory_survives_small_packets_short_replies_compression_and_noise(data, packet_size, is_noisy):
    scripted = Scripted(packet_size=packet_size, is_noisy=is_noisy)
    with talking_to(scripted) as server:
        server.write(0x20000000, data)
        assert server.read(0x20000000, len(data)) == data

    assert bytes(scripted.memory.values()) == data
    assert max(len(packet(request)) for request in scripted.requests) <= packet_size


@given(BYTES)
def test_flash_is_written_in_escaped_binary(data):
    scripted, written = Scripted(), bytearray()
    with talking_to(scripted) as server:
        server.program([], 0x8040000, data)

    for request in (each for each in scripted.requests if each.startswith(b"vFlashWrite")):
        _, address, body = request.split(b":", 2)
        assert int(address, 16) == 0x8040000 + len(written) and not set(body) & set(b"$#*")
        assert len(packet(request)) <= scripted.packet_size
        letters = iter(body)
        written += bytes(next(letters) ^ 0x20 if letter == ord("}") else letter for letter in letters)
    assert written == data and scripted.requests[-1] == b"vFlashDone"


def test_registers_go_by_the_servers_own_numbers_and_sizes():
    with talking_to(scripted := Scripted()) as server:
        server.set_register("xpsr", 1 << 24)
        server.set_register("control", 0)
    with talking_to(plain := Scripted(replies={"qSupported:swbreak+;hwbreak+": ""})) as server:
        server.set_register("xpsr", 1 << 24)

    assert scripted.requests[-2:] == [b"P10=00000001", b"P20=00"] and plain.requests[-1] == b"P19=00000001"


def test_a_register_is_taken_from_all_if_the_server_reads_none_alone():
    registers = "".join(f"{number:02x}000000" for number in range(17)) + "xx"
    with talking_to(Scripted(replies={"pf": "", "p10": "", "g": registers})) as server:
        assert (server.register("pc"), server.register("xpsr")) == (15, 16)


def test_a_reset_is_believed_only_if_the_core_has_moved():
    with_halt, plain = (f"qRcmd,{command.hex()}" for command in (b"reset halt", b"reset"))
    prose = b"Error: no such command".hex()
    for replies, sent in (({}, [with_halt]), ({with_halt: prose}, [with_halt, plain])):
        with talking_to(scripted := Scripted(replies=replies)) as server:
            server.reset()
        assert [each.decode() for each in scripted.requests if each.startswith(b"qRcmd")] == sent
    with (
        talking_to(Scripted(replies={with_halt: prose, plain: prose})) as server,
        pytest.raises(TargetError, match="could not reset the core"),
    ):
        server.reset()


def test_a_server_with_no_target_is_attached_to_its_first_and_reset_by_running_it_again():
    with talking_to(scripted := Scripted(replies={"?": "W00", "vAttach;1": "T05", "vRun;": "T05"})) as server:
        server.reset()

    assert b"qRcmd," + b"swdp_scan".hex().encode() in scripted.requests and scripted.requests[-1] == b"vRun;"
    with pytest.raises(TargetError, match="no core to attach to"), talking_to(Scripted(replies={"?": "W00"})):
        pass


@pytest.mark.parametrize(
    ("words", "cpu", "last_flag"),
    [
        ({CPUID: 0x410FC241, MVFR0: 0x10110021}, "cortex-m4", "-DNN_DUAL_ISSUE=0"),
        ({CPUID: 0x410FC241}, "cortex-m4", "-mfloat-abi=soft"),
        ({CPUID: 0x410FC271, MVFR0: 0x10110021}, "cortex-m7", "-mfpu=fpv5-sp-d16"),
        ({CPUID: 0x411FC272, MVFR0: 0x10110221}, "cortex-m7", "-DNN_DUAL_ISSUE=1"),
        ({CPUID: 0x410FD213, MVFR0: 0x10110021, ISAR3: 0x01111131}, "cortex-m33", "-DNN_DUAL_ISSUE=0"),
        ({CPUID: 0x410FD213, ISAR3: 0x01111110}, "cortex-m3", "-DNN_DUAL_ISSUE=0"),
        ({CPUID: 0x410CC601}, "cortex-m0plus", "-DNN_DUAL_ISSUE=0"),
    ],
)
def test_the_code_suits_the_options_that_the_core_has(words, cpu, last_flag):
    with talking_to(Scripted(words, {"me000ed88,4": "00000000"})) as server:
        core = identify(server)

    assert (core.cpu.name, core.flags[-1]) == (cpu, last_flag)


def test_every_line_of_a_data_cache_is_written_back_before_ram_is_loaded():
    geometry = 0xF00FE019  # 16 KB: 128 sets of four ways
    with talking_to(
        scripted := Scripted({CPUID: 0x411FC272, DHCSR: 0x30003, CCR: 0x70200, CCSIDR: geometry})
    ) as server:
        make_safe_to_load(server, identify(server))
        assert server.word(CCR) == 0x40200

    lines = [bytes.fromhex(each[-8:].decode()) for each in scripted.requests if each.startswith(b"Me000ef74")]
    assert sorted(int.from_bytes(each, "little") for each in lines) == [
        way << 30 | index * 32 for way in range(4) for index in range(128)
    ]


@pytest.mark.parametrize(
    ("serve", "error", "message"),
    [
        (socket.socket.close, TargetError, "closed the connection.*debug port locked"),
        (Scripted().serve, TargetError, "CPUID register reads 0x00000000. The debug port may be locked"),
        (Scripted(replies={"me000ed00,4": "E01"}).serve, TargetError, "The debug port may be locked"),
        (Scripted({CPUID: 0x410FD999}).serve, UnsupportedError, "does not know.*cpu=NAME"),
    ],
)
def test_a_server_without_a_usable_core_says_so(serve, error, message):
    with listening(serve) as target, pytest.raises(error, match=message), Rig(target) as rig:
        _ = rig.target


def test_a_dead_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(TargetError, match=f"No GDB server answers at {place}"):
            _ = Rig(f"gdb:{place},ram=0x20000000:128K").target


def test_silence_ends_in_an_error():
    ours, theirs = socket.socketpair()
    with theirs, ours, pytest.raises(GdbError, match=r"did not answer within 0\.05 s"):
        theirs.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        GdbServer(Connection(ours, "The server", 0.05))


def test_a_core_that_cannot_be_stopped_or_that_dies_is_called_locked():
    with talking_to(Scripted()) as server, pytest.raises(TargetError, match=r"cannot stop the core\. It is locked up"):
        server.resume()
        server.connection.timeout = 0.05
        server.halt()
    with talking_to(Scripted(replies={"c": "X06"})) as server, pytest.raises(GdbError, match="has locked up"):
        server.resume()
        server.wait(60)
