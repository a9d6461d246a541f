"""Runs sim/host/fuzz.c. NNRIG_CAMPAIGN=1 (`make fuzz`) makes it a million cases under libFuzzer, which needs clang."""

import re
import subprocess
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.errors import NnrigError
from nnrig.link import wire
from support.bench.fake_board import build_agent, fake_agent
from support.campaign import CAMPAIGN
from support.sanitized import SANITIZE

MODEL = Accumulator(length=8).compile()


def record(command, body=b""):
    kind = wire.constant(command) if isinstance(command, str) else command
    return bytes([kind]) + len(body).to_bytes(2, "little") + body


def seed_scripts():
    """Whole conversations, for the fuzzer to spoil: it could not guess a valid model."""
    stored = MODEL.ljust(960, b"\xff")
    use = [
        record("WRITE", wire.number(0) + bytes(8)),
        record("PROVOKE", wire.pack("WireProvocation", kind=wire.constant("PROVOKE_BIT_FLIP"), mask=1)),
        record("SELECT", wire.number(1)),
        record("SPIN", wire.number(1)),
        record("RUN", wire.number(wire.NONE)),
        *(record(command, wire.pack("WireRange", size=8)) for command in ("READ", "STORE_READ", "STORE_CRC")),
        *map(record, ("MEMORY", "RESET_STATE", "STORE_LIST", "TAKE_FAULT", "RESET", "HELLO")),
    ]
    to_ram = [
        record("RAM_BEGIN", wire.pack("WireRamModel", size=len(MODEL), memory_size=400)),
        record("RAM_WRITE", wire.number(0) + MODEL),
        record("LOAD", wire.number(wire.constant("IN_RAM"))),
    ]
    to_flash = [
        record("STORE_ERASE", wire.pack("WireErase", block=1)),
        record("STORE_WRITE", wire.number(512) + stored[448:]),
        record("STORE_ERASE", wire.pack("WireErase", block=0)),
        record("STORE_WRITE", wire.number(64) + stored[:448]),
        record("TRY", wire.pack("WireRange", offset=64, size=len(MODEL))),
        record("STORE_COMMIT", wire.pack("WireCommit", boots=1, range=(64, len(MODEL)))),
        record("LOAD", wire.number(0)),
    ]
    on_the_line = [
        record(0xFF, wire.encode(wire.Frame(wire.constant("ECHO"), 1, bytes(range(256))))),
        record("SET_BAUD", wire.number(921600)),
        record(0xFD, b"\x05\x01"),
    ]
    for middle in (to_ram, to_flash, on_the_line + to_flash):
        yield b"".join([record("HELLO"), *middle, *use])


if CAMPAIGN:

    def test_the_parser_and_the_commands_survive_a_million_cases(tmp_path):
        fuzzer = build_agent("fuzz.c", "clang", (*SANITIZE, "-fsanitize=fuzzer"))
        for script in seed_scripts():
            (tmp_path / f"{zlib.crc32(script):x}").write_bytes(script)
        command = [fuzzer, "-runs=1000000", "-max_len=4096", "-timeout=10", "-print_coverage=1", tmp_path]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"the case is in {tmp_path}\n{result.stderr[-4000:]}"
        assert "Done 1000000 runs" in result.stderr
        assert re.search(r"^COVERED_FUNC.* store_commit ", result.stderr, re.MULTILINE)
        print(*re.findall(r"^(?:#1000000.*|Done.*|UNCOVERED_FUNC.*/agent/.*)$", result.stderr, re.MULTILINE), sep="\n")


@pytest.fixture(scope="module")
def agent():
    with fake_agent() as agent:
        yield agent


EDGES = st.sampled_from([0, 1, 2, 8, 32, 64, 1024, 4096, 65472, 65536, 2**31, 2**32 - 32, 2**32 - 1])
BODIES = st.lists(EDGES, max_size=9).map(lambda words: b"".join(map(wire.number, words))) | st.binary(max_size=1028)
COMMANDS = st.sampled_from(
    [*(wire.name_of("WireCommand", code) for code in range(5, wire.constant("PROVOKE"))), "TRY", "SPIN"]
)


@given(st.lists(st.tuples(COMMANDS, BODIES), max_size=30), st.binary(max_size=3000))
def test_no_request_and_no_junk_keeps_the_agent_from_serving_the_next(agent, requests, junk):
    agent.load(MODEL)
    for command, body in requests:
        try:
            agent.request(command, body)
        except NnrigError as error:
            assert "restarted" not in str(error) and "went away" not in str(error)
    agent.port.write(junk)
    assert agent.request("ECHO", b"still here") == b"still here"
