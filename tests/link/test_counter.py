"""A chip's counter, played here with its line and the host's clock. tests/sim has the simulated boards'."""

import itertools
from types import SimpleNamespace

import pytest

from nnrig.errors import TargetError
from nnrig.link import counter, wire

CORE_HZ = 180e6


@pytest.fixture
def chip(monkeypatch):
    def make(counts_per_cycle=1, cycles_per_round=258, claimed_hz=CORE_HZ, delays=(0.002,), cpu="cortex-m4"):
        now, delay = [0.0], itertools.cycle(delays)

        def request(command, body):
            cycles = 40 + cycles_per_round * wire.unpack("WireNumber", body).value
            assert cycles / CORE_HZ < 6, "that would count as a hang"
            now[0] += cycles / CORE_HZ + next(delay)
            return wire.number(int(cycles * counts_per_cycle) % 2**32)

        monkeypatch.setattr(counter, "time", SimpleNamespace(perf_counter=lambda: now[0]))
        return counter.Counter(request, SimpleNamespace(board="mine", cpu=cpu, time_unit="cycles", clock_hz=claimed_hz))

    return make


@pytest.mark.parametrize("delays", [(0.002,), (0.03, 0.08, 0.05)], ids=["USB", "a far server"])
@pytest.mark.parametrize("cycles_per_round", [254, 258, 400, 1000], ids=["M7", "M4", "no cache", "slow flash"])
def test_a_sound_counter_passes_whatever_the_flash_and_the_line(chip, cycles_per_round, delays):
    sound = chip(cycles_per_round=cycles_per_round, delays=delays)
    sound.check()
    assert sound.check_clock() == pytest.approx(CORE_HZ, rel=0.05)


@pytest.mark.parametrize("cycles_per_round", [258, 400])
@pytest.mark.parametrize("counts_per_cycle", [0, 1 / 8, 0.5, 0.9, 1.1, 2])
def test_a_counter_at_another_rate_fails(chip, counts_per_cycle, cycles_per_round):
    with pytest.raises(TargetError, match="its times would be wrong"):
        chip(counts_per_cycle, cycles_per_round).check()


def test_the_clock_tells_an_m7_that_pairs_instructions_from_one_whose_counter_is_slow(chip):
    chip(cycles_per_round=130, cpu="cortex-m7").check()
    with pytest.raises(TargetError, match="runs at 90 MHz"):
        chip(0.5, cpu="cortex-m7").check()


@pytest.mark.parametrize("rate", [0, 0.5, 0.99, 1.01, 4])
def test_a_simulators_counter_must_count_one_for_each_instruction(rate):
    def request(command, body):
        return wire.number(int(rate * (40 + 256 * wire.unpack("WireNumber", body).value)))

    with pytest.raises(TargetError, match="PerformanceInMips"):
        counter.Counter(request, SimpleNamespace(board="mine", time_unit="instructions")).check()


def test_a_slow_counter_fails_even_if_the_clock_is_said_to_be_as_slow(chip):
    with pytest.raises(TargetError, match=r"counts 0\.504 for each instruction"):
        chip(0.5, claimed_hz=CORE_HZ / 2).check()


def test_a_wrong_clock_leaves_the_cycles_right_and_fails_only_its_own_check(chip):
    chip(claimed_hz=16e6).check()
    with pytest.raises(TargetError, match="runs at 180 MHz, and its core claims 16 MHz"):
        chip(claimed_hz=16e6).check_clock()


def test_a_chip_with_no_counter_is_told_so(chip):
    with pytest.raises(TargetError, match="mine has no cycle counter"):
        chip(counts_per_cycle=0).check()
