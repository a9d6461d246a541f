"""What goes wrong before a board has answered, each with its own advice."""

import errno
import os
import random
import socket
import time
from contextlib import closing

import pytest
import serial

from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.errors import InputError, TargetError
from nnrig.link import wire
from nnrig.link.port import Port, PortLostError
from nnrig.targets.remote import open_serial
from support.bench.fake_board import FakeBoard, connect
from support.bench.lines import scripted_port, served


def failure(url, kind=TargetError):
    with pytest.raises(kind) as caught, open_serial(str(url), timeout=0.5):
        pass
    return str(caught.value)


def test_a_missing_port_is_named(tmp_path):
    assert f"There is no port {tmp_path}/ttyACM0" in failure(tmp_path / "ttyACM0")


def test_a_file_is_no_port(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be opened as a serial port" in failure(tmp_path / "file")


@pytest.mark.parametrize("url", ["telnet://127.0.0.1:1", ""])
def test_a_url_of_no_known_kind_is_bad_input(url):
    assert "port" in failure(url, InputError)


@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_server_that_is_not_listening_is_named(scheme):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert "cannot be reached" in failure(f"{scheme}://127.0.0.1:{ours.getsockname()[1]}")


def test_a_port_without_permission_names_the_group(monkeypatch):
    def refuse(url, *_, **__):  # root may open anything, so the refusal is played
        raise serial.SerialException(errno.EACCES, f"could not open port {url}")

    monkeypatch.setattr(serial, "serial_for_url", refuse)
    assert "dialout" in failure("ttyACM0")


def test_a_port_in_use_says_so_and_a_failed_handshake_releases_it():
    with scripted_port(lambda sent: b"") as name:
        with closing(Port(name)):
            assert "in use" in failure(name)
        assert "nothing answered" in failure(name)
        Port(name).close()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (lambda sent: b"", "nothing answered"),
        (lambda sent: random.Random(len(sent)).randbytes(40), "baud rate is likely wrong"),
        (lambda sent: b"\x00" * 9, "baud rate is likely wrong"),
        (lambda sent: b"Hello from MicroPython\r\n>>> ", "other firmware, which said 'Hello from MicroPython"),
        (lambda sent: sent, "only echoes"),
        (lambda sent: wire.encode(wire.Frame(0x81, 0, version=2)), "version 2 of the protocol.*version 1"),
    ],
    ids=["silent", "garbage", "zeros", "prompt", "loopback", "newer"],
)
def test_each_way_of_not_being_an_agent_has_its_message(answer, advice):
    with scripted_port(answer) as name, pytest.raises(TargetError, match=advice), open_serial(name, timeout=1.5):
        pass


def test_the_agent_answers_a_host_of_another_version_with_its_own():
    with closing(FakeBoard()) as board, closing(Port(board.port)) as port:
        port.write(wire.encode(wire.Frame(wire.constant("HELLO"), 7, version=wire.VERSION + 1)))
        reader, replies = wire.FrameReader(), []
        while not replies:
            replies = [frame for frame in reader.feed(port.read()) if frame.sequence == 7]
    assert replies == [wire.Frame(wire.constant("WRONG_VERSION"), 7)]


@pytest.mark.slow
def test_a_banner_then_junk_then_two_deaf_seconds_still_connect():
    arrivals, chatter = [], [b"ROM bootloader v1.2\r\n\xfe\x00\x13\xff"]

    def deaf_at_first(data):
        arrivals.append(time.monotonic())
        return data if arrivals[-1] > arrivals[0] + 2.5 else b""

    with (
        closing(FakeBoard()) as board,
        served(
            board.port,
            to_board=deaf_at_first,
            to_host=lambda data: (chatter.pop() if chatter and data.count(0) else b"") + data,
        ) as url,
        open_serial(url, timeout=20) as agent,
    ):
        assert agent.info.name == "fake-board"
        assert agent.session.repeats > 0


@pytest.mark.parametrize(("scheme", "baud"), [("socket", 115200), ("rfc2217", 921600)])
def test_a_board_works_through_a_serial_server(scheme, baud):
    model = Accumulator(length=2048, ballast=5000)
    with closing(FakeBoard()) as board, served(board.port, scheme) as url, open_serial(url) as agent:
        agent.push(model.compile())
        assert model.count_wrong_results(agent, 3) == 0
        assert agent.port.baud == baud


def test_a_port_that_vanishes_says_so():
    with closing(FakeBoard()) as board, connect(board) as agent:
        os.kill(board.process.pid, 9)
        board.process.wait()
        with pytest.raises(PortLostError, match="went away"):
            agent.store.models()
