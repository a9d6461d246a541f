"""With --elf, no message tells a user to overwrite their firmware with nnrig's."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.errors import NnrigError
from nnrig.link import wire
from nnrig.link.advice import Advice
from nnrig.link.greeting import read_greeting
from nnrig.targets.remote import open_serial
from support.bench.fake_board import FakeBoard, fake_agent
from support.bench.lines import scripted_port

pytestmark = pytest.mark.slow
ELF = Path("my app.elf")


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"kernels": frozenset()}, "lacks: add_s8. To link them, export with --reserve-for this model"),
        ({"model_version": 0}, "Build my app.elf again"),
    ],
)
def test_firmware_that_cannot_run_a_model_is_to_be_built_again(changes, advice):
    with closing(FakeBoard()) as board, open_serial(board.port, elf=ELF) as agent:
        agent.greeting = replace(agent.greeting, **changes)
        with pytest.raises(NnrigError) as refusal:
            agent.load(Accumulator().compile())

    assert advice in str(refusal.value) and "nnrig flash" not in str(refusal.value)


@pytest.mark.parametrize("answer", [lambda sent: b"", lambda sent: sent, lambda sent: b"hello\r\n"])
def test_a_board_that_does_not_answer_is_to_get_the_users_firmware(answer):
    with scripted_port(answer) as port, pytest.raises(NnrigError) as refusal, open_serial(port, 0.3, ELF):
        pass

    assert "`nnrig flash --elf 'my app.elf'`" in str(refusal.value) and "`nnrig flash`" not in str(refusal.value)


def test_the_shorter_greeting_of_earlier_firmware_is_understood():
    with fake_agent() as agent:
        earlier = agent.session.open()[: -len(wire.number(0))]

        assert read_greeting(earlier, Advice()) == agent.greeting and agent.greeting.has_watchdog
