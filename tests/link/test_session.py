"""A bad line slows a command down or fails it, and never changes its result."""

import re
import secrets
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from nnrig.checks.qualify.probe_models import ACCUMULATING_LAYER, Accumulator
from nnrig.errors import TargetError
from nnrig.link import wire
from nnrig.link.fault import BoardResetError
from nnrig.link.injector import FaultInjector
from nnrig.link.noise import KINDS
from nnrig.link.session import SessionLostError
from nnrig.targets import Model
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.remote import open_serial
from support.bench.fake_board import FakeBoard, connect, fake_agent
from support.bench.lines import served

MODEL = Accumulator(length=512)


@pytest.fixture
def agent():
    with fake_agent(fast=True) as agent:
        agent.load(MODEL.compile())
        yield agent


@pytest.fixture
def roomy():
    with fake_agent(ram_size=400_000) as agent:
        yield agent


def test_the_accumulator_shows_a_run_that_happens_twice(agent):
    once = agent.run
    agent.run = lambda: once() + once()
    assert MODEL.count_wrong_results(agent, 3) == 3


@pytest.mark.slow
def test_a_thousand_inferences_are_exact_with_one_byte_in_ten_thousand_damaged(agent):
    noise = FaultInjector(agent).add_noise(1e-4)
    assert MODEL.count_wrong_results(agent, 1000) == 0
    assert noise.damaged_bytes > 80 and agent.session.repeats > 80


@pytest.mark.corpus
def test_so_are_a_thousand_of_a_streaming_wake_word_model_and_its_state_resets(roomy, corpus):
    model = Model.read(corpus / "okay-nabu/model.tflite")
    random = np.random.default_rng(0)
    samples = [[random.integers(-128, 128, each.shape, each.dtype) for each in model.inputs] for _ in range(1000)]

    def state_and_outputs(session):
        """The output hardly moves on noise, so the state is compared too."""
        outputs = [session.run(sample).outputs[0].tobytes() for sample in samples]
        return outputs, [layer.values.tobytes() for layer in session.trace(samples[0])]

    session = DeviceTarget("noisy", roomy).load(model)
    expected = state_and_outputs(session)
    session.reset()
    noise = FaultInjector(roomy).add_noise(1e-4)
    assert state_and_outputs(session) == expected
    assert noise.damaged_bytes > 5


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_damage_is_survived_in_pushes_and_runs(agent, kind):
    noise = FaultInjector(agent).add_noise(1e-3, kinds=(kind,))
    agent.push(Accumulator(length=512, ballast=8000).compile())
    assert MODEL.count_wrong_results(agent, 20) == 0
    assert noise.damaged_bytes > 20


def test_with_one_byte_in_ten_damaged_the_command_fails_and_the_link_recovers_afterwards(agent):
    agent.session.timeout = 1
    faults = FaultInjector(agent)
    faults.add_noise(0.1)
    with pytest.raises(TargetError, match=r"too noisy.*Check the cable"):
        MODEL.count_wrong_results(agent, 1)
    agent.session.timeout = 5
    faults.clear()
    assert MODEL.count_wrong_results(agent, 3) == 0


def test_requests_that_come_twice_or_late_run_once():
    earlier = []

    def stutter(data):
        earlier.append(data)
        return data + data + b"".join(earlier[-3:])

    with closing(FakeBoard()) as board, served(board.port, to_board=stutter) as url, open_serial(url) as agent:
        model = Accumulator(length=8)
        agent.load(model.compile())
        assert model.count_wrong_results(agent, 10) == 0


def test_a_run_whose_reply_is_lost_is_not_run_again(agent):
    read, run = agent.port.read, agent.run

    def run_unheard():
        repeats = agent.session.repeats
        agent.port.read = lambda: read()[: None if agent.session.repeats > repeats else 0]
        return run()

    agent.run = run_unheard
    assert MODEL.count_wrong_results(agent, 2) == 0
    assert agent.session.repeats >= 2


def test_sequence_numbers_come_round(agent, monkeypatch):
    monkeypatch.setattr(secrets, "randbits", lambda bits: 2**bits - 5)
    agent.session.open()
    assert MODEL.count_wrong_results(agent, 5) == 0


@pytest.mark.slow
def test_a_reset_in_the_middle_of_a_run_is_an_error_and_never_another_models_answer(agent):
    agent.push(Accumulator("other", length=8).compile())
    agent.load(MODEL.compile())
    FaultInjector(agent).crash("reset", ACCUMULATING_LAYER)
    with pytest.raises(BoardResetError, match=r"restarted after a reset in layer 0 'accumulate' \(ADD\)"):
        agent.run()
    assert MODEL.count_wrong_results(agent, 2) == 0
    assert agent.port.baud == agent.greeting.fast_baud


def test_a_reset_between_commands_is_noticed(agent):
    FaultInjector(agent).reset()
    with pytest.raises(BoardResetError, match="lost power, or was reset"):
        agent.read(0, 4)


@pytest.mark.slow
def test_a_crash_that_no_host_saw_is_told_to_the_next():
    with closing(FakeBoard()) as board:
        with connect(board) as agent, pytest.raises(SessionLostError):
            agent.load(MODEL.compile())
            FaultInjector(agent).crash("hard fault", 0)
            agent.session.request("RUN", wire.number(0))
        with (
            pytest.warns(UserWarning, match="last restarted after a hard fault in layer 0 \\(counting inputs"),
            connect(board),
        ):
            pass


@pytest.mark.slow
def test_a_line_that_cannot_carry_the_fast_rate_stays_at_the_first():
    with closing(FakeBoard()) as board:
        board.order("slow")
        with pytest.warns(UserWarning, match="could not hold 921600 baud"), connect(board) as agent:
            agent.load(MODEL.compile())
            assert MODEL.count_wrong_results(agent, 2) == 0
            assert agent.port.baud == wire.FIRST_BAUD


def test_retries_are_counted_in_the_log_and_in_a_warning_at_the_end():
    retries = r"needed retries for \d+ of \d+ requests \(1 damaged, \d+ unanswered for 0\.5 s\)"
    with closing(FakeBoard()) as board, pytest.warns(UserWarning, match=retries), connect(board) as agent:
        agent.load(MODEL.compile())
        write, fates = agent.port.write, [lambda data: data[1:], bytes, lambda data: b""]
        agent.port.write = lambda data: write(fates.pop(0)(data) if fates else data)

        assert agent.read(0, 4) == agent.read(0, 4)
        assert re.search(retries, agent.log())


def test_a_host_that_stalls_while_the_rate_changes_still_gets_the_fast_one(monkeypatch):
    with closing(FakeBoard()) as board, connect(board, fast=False) as agent:
        set_baud, stalls = agent.port.set_baud, [1.3]  # the agent waits a second

        def set_baud_late(baud):
            time.sleep(stalls.pop() if stalls else 0)
            set_baud(baud)

        monkeypatch.setattr(agent.port, "set_baud", set_baud_late)
        monkeypatch.setattr(agent.port, "supports", lambda baud: True)
        agent.session.speed_up(agent.greeting.fast_baud)
        assert not stalls and agent.port.baud == agent.greeting.fast_baud


def test_a_board_that_stops_answering_ends_the_command(agent):
    agent.session.timeout = 0.1
    agent.simulator.process.send_signal(signal.SIGSTOP)
    with pytest.raises(TargetError, match="stopped answering"):
        agent.read(0, 4)


KILLED_HOST = """
import os, sys
from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.targets import Model
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.remote import open_serial

with open_serial(sys.argv[1]) as agent:
    def die(task, done, total):
        if done > 10000:
            agent.port.write(b"\\0half a frame")
            os.kill(os.getpid(), 9)

    agent.push(Accumulator(ballast=20000).compile(), die)
"""


@pytest.mark.slow
def test_after_a_host_was_killed_at_the_fast_rate_the_next_resumes_its_push():
    model = Accumulator(ballast=20000).compile()
    with closing(FakeBoard()) as board:
        assert subprocess.run([sys.executable, "-c", KILLED_HOST, board.port], check=False).returncode == -9
        with connect(board) as agent:
            assert 0 < agent.push(model) < len(model) - 9900
