"""The real firmware in Renode. robot_tests/bench covers the store, the link and the fault reports."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware
from nnrig.checks.qualify.probe_models import ACCUMULATING_LAYER, Accumulator
from nnrig.checks.qualify.suite import qualify
from nnrig.errors import TargetError
from nnrig.link.fault import BoardResetError
from nnrig.link.injector import FaultInjector
from nnrig.link.port import PortLostError
from nnrig.targets.remote import open_renode
from support.bench import BOARDS
from support.bench.fake_board import GEOMETRIES
from support.bench.power_cuts import booted_with, model_of_size

pytestmark = pytest.mark.renode


@pytest.fixture(scope="module", params=BOARDS)
def agent(request):
    with open_renode(request.param) as agent:
        yield agent


def test_a_simulated_board_is_what_the_fake_flash_takes_it_for(agent):
    greeting = agent.greeting
    assert (greeting.store_size, greeting.block_size, greeting.unit_size) == GEOMETRIES[greeting.board][:3]
    assert greeting.build_id == agent.simulator.firmware.build_id
    assert greeting.cpu == find_board(greeting.board).settings.cpu
    assert f"at {greeting.clock_hz // 10**6} MHz" in find_board(greeting.board).settings.description
    assert not psutil.Process(agent.simulator.monitor.pid).net_connections("all")


def test_instructions_are_counted_exactly(agent):
    model = Accumulator(length=2048)
    agent.load(model.compile())
    model.count_wrong_results(agent, 1)
    agent.write(0, bytes(model.length))
    assert agent.info.time_unit == "instructions"
    assert {agent.run() for _ in range(10)} == {sum(map(agent.step, range(ACCUMULATING_LAYER + 1)))}
    assert 200 < agent.memory_report().stack_used < 2048


def test_all_the_ram_and_every_block_of_flash_are_real(agent):
    assert [result for result in qualify(agent, ["ram", "time", "flash"], erase=True) if not result.passed] == []


def test_a_power_cycle_keeps_the_model_and_leaves_no_fault(agent):
    agent.push(model := model_of_size("kept", 1000))
    agent.simulator.cycle_power()
    with pytest.raises(BoardResetError, match="without a fault"):
        agent.run()
    assert booted_with(agent) == model


def test_time_is_counted_again_after_a_probe_has_disconnected(agent):
    agent.load(Accumulator().compile())
    before, monitor = agent.run(), agent.simulator.monitor
    for register in (0xE000EDFC, 0xE0001000):  # pyOCD clears DEMCR; Renode's counter heeds only DWT_CTRL
        monitor.command(f"sysbus WriteDoubleWord {register:#x} 0")
    assert agent.run() == before


UART_REGISTERS = {
    "nucleo-f429zi": {0x40020C00: (0xF0000, 0xA0000), 0x40020C24: (0xFF, 0x77)},
    "nucleo-h743zi": {0x58020C00: (0xF0000, 0xA0000), 0x58020C24: (0xFF, 0x77)},
    "nrf52840-dk": {0x40002524: (0xFFFFFFFF, 0x10000000)},
}
"""PD8 and PD9 on alternate function 7, and Nordic's value for 1 Mbaud."""


def test_the_uart_is_set_up_as_the_chip_needs(agent):
    """Renode's would work anyway."""
    agent.reset()  # A pseudo-terminal has no rate, so after a power cycle the host cannot tell that the board slowed.
    for address, (mask, value) in UART_REGISTERS[agent.greeting.board].items():
        assert int(agent.simulator.monitor.command(f"sysbus ReadDoubleWord {address:#x}"), 16) & mask == value


def test_a_real_nrf52_is_not_put_to_sleep_nor_its_reset_button_taken_for_the_watchdog():
    with open_renode("nrf52840-dk") as agent:
        monitor = agent.simulator.monitor

        def last_fault_after(reset_reasons):
            monitor.command(f'sysbus SetHookAfterPeripheralRead clock "if offset == 0x400: value = {reset_reasons}"')
            agent.simulator.reset()
            with pytest.raises(BoardResetError):
                agent.request("ECHO")
            return agent.last_fault

        def idle_instructions():
            monitor.command("pause")
            before = int(monitor.command("cpu ExecutedInstructions"), 16)
            monitor.command('emulation RunFor "0.001"')
            return int(monitor.command("cpu ExecutedInstructions"), 16) - before

        assert last_fault_after(0b10).kind == "watchdog reset"
        assert last_fault_after(0b11) is None  # erratum 136
        assert idle_instructions() < 10_000
        # A chip's DWT has comparators, and this chip's tick stops in its sleep.
        monitor.command('sysbus SetHookAfterPeripheralRead dwt "if offset == 0: value |= 0x40000000"')
        monitor.command("machine Reset")
        monitor.command('emulation RunFor "0.01"')
        assert idle_instructions() > 90_000


def copy_of(board, folder, name, old, new):
    """A port of one's own: a board's folder elsewhere, with one change."""
    if not folder.exists():
        shutil.copytree(find_board(board).folder, folder)
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))
    return str(folder)


def test_the_flash_driver_also_suits_renodes_own_controller_in_a_folder_with_an_awkward_name(tmp_path):
    folder = tmp_path / "my board; quit"
    copy_of("nucleo-f429zi", folder, "platform.repl", "StrictF4Flash", "STM32F4_FlashController")
    copy_of("nucleo-f429zi", folder, "memory.ld", "1792K", "768K")  # Renode's own has no second bank
    (folder / "flash.cs").unlink()
    with open_renode(str(folder)) as agent:
        assert [result for result in qualify(agent, ["flash", "store"]) if not result.passed] == []


@pytest.mark.parametrize(
    ("board", "old", "new", "complaint"),
    [
        ("nucleo-f429zi", "FLASH_CR_PSIZE_1 | FLASH_CR_PG", "FLASH_CR_PG", "is not the next word of a write"),
        ("nucleo-h743zi", "SCB_CCR |= CCR_BFHFNMIGN;", "", "torn word .* is a bus fault"),
    ],
)
def test_a_driver_that_would_fail_on_silicon_fails_in_renode(tmp_path, board, old, new, complaint):
    folder = copy_of(board, tmp_path / "broken", "board.c", old, new)
    with pytest.raises(TargetError, match=complaint), open_renode(folder) as agent:
        for seed in range(6):
            agent.store.erase()
            FaultInjector(agent).cut_power_at(0, seed)
            with suppress(TargetError):
                agent.push(model_of_size("model", 1000))


APPLICATION = """
#include "agent.h"
#include "cortex_m.h"
#include "core.h"

__attribute__((noinline)) void misbehave(uint32_t how) {
    if (how == 1) REGISTER(0x60000000) = 1;
    if (how == 2) ((void (*)(void))0x08000400)();
    if (how == 3) NVIC_ISER(5) = BIT(5), REGISTER(0xE000E200) = BIT(5);
}

__attribute__((noinline)) uint32_t large_frame(uint32_t at) {
    volatile uint32_t words[3000];
    words[at] = 1;
    return words[at];
}

/* As another compiler would make it: it passes the guard without touching it. */
__attribute__((naked)) void unprobed_frame(void) {
    __asm__("push {lr}\\n sub sp, #12288\\n push {lr}\\n pop {pc}");
}

volatile uint32_t order;

int main(void) {
    agent_start();
    for (;;) {
        if (!agent_poll()) core_sleep();
        uint32_t how = order;
        if (how == 5) unprobed_frame();
        if (how == 4) core_begin_layer(7), order = large_frame(0); else if (how) order = 0, misbehave(how);
    }
}
"""


def test_an_application_links_the_agent_and_its_own_faults_are_explained(tmp_path):
    (tmp_path / "application.c").write_text(APPLICATION)
    firmware = build_firmware(find_board("nucleo-f429zi"), [tmp_path / "application.c"])
    with pytest.raises(TargetError, match="non existing peripheral at 0x60000000"):  # noqa: SIM117
        with open_renode("nucleo-f429zi", elf=firmware.elf) as agent:
            address = next(
                int(line.split()[0], 16)
                for line in subprocess.check_output(["arm-none-eabi-nm", firmware.elf], text=True).splitlines()
                if line.endswith(" order")
            )

            def after_order(how):
                agent.simulator.monitor.command(f"sysbus WriteDoubleWord {address:#x} {how}")
                with suppress(BoardResetError):
                    for _ in range(20):
                        agent.request("ECHO")
                return str(agent.last_fault)

            assert after_order(1) == "None"
            assert "hard fault (a jump to an address without the Thumb bit)" in after_order(2)
            assert "interrupt 5 has no handler" in after_order(3)
            assert re.match(r"a stack overflow in layer 7 .*, in large_frame\(\) at application\.c", after_order(4))
            assert after_order(5) == "a stack overflow"


def test_a_simulator_that_dies_ends_the_command():
    with pytest.raises(PortLostError), open_renode("nrf52840-dk") as agent:
        psutil.Process(agent.simulator.monitor.pid).kill()
        agent.load(Accumulator().compile())


HOST = """
import sys, time
from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.targets.remote import open_renode

with open_renode("nrf52840-dk") as agent:
    agent.load(Accumulator(length=int(sys.argv[1])).compile())
    print(agent.simulator.monitor.pid, flush=True)
    input()  # until all are up
    print(Accumulator(length=int(sys.argv[1])).count_wrong_results(agent, runs=3), flush=True)
    for _ in range(6000):
        time.sleep(0.1)  # a signal that comes just before a sleep is handled only after it
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_renodes_run_side_by_side_and_none_outlives_its_host(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    hosts = [subprocess.Popen([sys.executable, "-c", restore + HOST, length], **pipes) for length in ("8", "16", "24")]
    try:
        renodes = [psutil.Process(int(host.stdout.readline())) for host in hosts]
        for host in hosts:
            print(file=host.stdin, flush=True)
        assert [host.stdout.readline() for host in hosts] == ["0\n"] * 3
        assert len(set(renodes)) == 3 and all(map(is_alive, renodes))
    finally:
        for host, ending in zip(hosts, endings, strict=True):
            host.send_signal(ending)
            host.communicate()

    assert [host.returncode for host in hosts] == [-ending for ending in endings]
    deadline = time.monotonic() + 120
    while (left := list(filter(is_alive, renodes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for renode in left:
        renode.kill()
    assert left == []
