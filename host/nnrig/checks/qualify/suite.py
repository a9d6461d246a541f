"""The conformance suite for a board. Each check's docstring is its title, and its result says what it saw."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nnrig.checks.qualify.probe_models import ACCUMULATING_LAYER, Accumulator
from nnrig.errors import InputError, NnrigError, TargetError
from nnrig.link import wire
from nnrig.link.agent import Agent
from nnrig.link.fault import BoardResetError, Fault
from nnrig.link.injector import FaultInjector
from nnrig.link.port import PortLostError
from nnrig.link.store import names_of
from nnrig.nnm.reader import parse

_NO_STORE = "not tried: the board has no store"


@dataclass(frozen=True)
class CheckResult:
    name: str
    title: str
    passed: bool
    detail: str


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise TargetError(problem)


def _bytes(agent: Agent) -> str:
    """Every byte value crosses the line"""
    data = bytes(range(256)) * 16
    agent.load(Accumulator(arena_size=len(data)).compile())
    agent.write(0, data)
    _require(agent.read(0, len(data)) == data, "4 KiB came back changed")
    return f"{len(data):,} bytes each way"


def _baud(agent: Agent) -> str:
    """The fast baud rate holds"""
    if not agent.port.sets_baud:
        return "not tried: this kind of port keeps one rate"
    wanted = agent.greeting.fast_baud
    _require(agent.port.baud == wanted, f"the line fell back from {wanted}; check the UART's divider, or lower it")
    return f"{wanted} baud, from a core at {agent.greeting.clock_hz / 1e6:g} MHz"


def _ram(agent: Agent) -> str:
    """The largest arena is all real, distinct RAM"""
    size = (agent.greeting.memory_size - 1024) // 8 * 8
    agent.load(Accumulator(arena_size=size).compile())
    offsets = [*range(0, size - 4, 4096), size - 4]
    for offset in offsets:
        agent.write(offset, wire.number(offset ^ 0x5A5A5A5A))
    for offset in offsets:
        _require(agent.read(offset, 4) == wire.number(offset ^ 0x5A5A5A5A), f"the word at {offset:,} did not keep")
    return f"{size:,} bytes"


def _time(agent: Agent) -> str:
    """The counter runs at the core's rate, and a model's time grows with its work"""
    agent.counter.check()
    clock = f", at {agent.counter.check_clock() / 1e6:.3g} MHz" if agent.info.time_unit == "cycles" else ""
    times = []
    for model in (Accumulator(length=128), Accumulator(length=2048)):
        agent.load(model.compile())
        _require(not model.count_wrong_results(agent, 2), f"adding {model.length} numbers went wrong")
        times.append(agent.run())
    seen = f"{times[0]:,} and {times[1]:,} {agent.info.time_unit} for 128 and 2,048 sums"
    _require(0 < 4 * times[0] < times[1], seen)
    return seen + clock


def _flash(agent: Agent) -> str:
    """Every block of the store erases and programs, and disturbs no other"""
    if not agent.greeting.store_size:
        return _NO_STORE
    size, blocks = agent.greeting.block_size, range(agent.greeting.store_size // agent.greeting.block_size)
    agent.store.erase()
    random = np.random.default_rng(0)
    marks = {at: random.bytes(64) for block in blocks for at in (block * size, (block + 1) * size - 64)}
    for offset, mark in marks.items():
        if offset % size == 0:
            agent.request("STORE_ERASE", wire.pack("WireErase", block=offset // size))
        agent.store.write(offset, mark)
    for offset, mark in marks.items():
        _require(agent.store.read(range(offset, offset + 64)) == mark, f"block {offset // size} has changed")
    return f"{len(blocks)} blocks of {size:,} bytes"


def _booted(agent: Agent) -> str | None:
    agent.reset()
    return next((model.name for model in agent.store.models() if model.boots and model.loaded), None)


def _store(agent: Agent) -> str:
    """A pushed model survives a reset, and so does the old one if an update is cut short"""
    if not agent.greeting.store_size:
        return _NO_STORE
    old, new = Accumulator("old", ballast=3000), Accumulator("new", ballast=3000)
    agent.store.erase()
    agent.push(old.compile())
    FaultInjector(agent).cut_power_at(20)
    with suppress(BoardResetError):
        agent.push(new.compile(), resets=0)
    _require((name := _booted(agent)) == old.name, f"after a cut in the update, the board booted with {name}")
    agent.push(new.compile())
    _require((name := _booted(agent)) == new.name, f"after the update, the board booted with {name}")
    _require(not new.count_wrong_results(agent, 2), "the stored model computes wrongly")
    agent.store.erase()
    return "booted with old, then with new"


def _noise(agent: Agent) -> str:
    """Inference is exact on a noisy line"""
    model = Accumulator(length=256)
    agent.load(model.compile())
    noise = FaultInjector(agent).add_noise(1e-3)
    _require(not (wrong := model.count_wrong_results(agent, 20)), f"{wrong} of 20 results were wrong")
    return f"20 runs, {noise.damaged_bytes} damaged bytes"


def _crash(agent: Agent, kind: str) -> Fault:
    agent.load(blob := Accumulator().compile())
    FaultInjector(agent).crash(kind, ACCUMULATING_LAYER)
    try:
        agent.run()
    except BoardResetError as reset:
        layer = parse(blob).layers[ACCUMULATING_LAYER].tensor.name
        _require(reset.fault and reset.fault.layer_name == layer, f"no record of the layer survived: {reset}")
        assert reset.fault
        return reset.fault
    raise TargetError(f"the run ended in spite of a {kind}")


def _reported(kind: str) -> Callable[[Agent], str]:
    def check(agent: Agent) -> str:
        fault = _crash(agent, kind)
        _require(fault.kind == kind and (fault.place or fault.caller), f"it came back as {fault}")
        return str(fault)

    check.__doc__ = f"A {kind} is reported with its place"
    return check


def _watchdog(agent: Agent) -> str:
    """The chip's watchdog ends a hang with interrupts off"""
    if not agent.greeting.has_watchdog:
        return "not tried: the board has no watchdog"
    fault = _crash(agent, "deaf hang")
    # Renode does not record why it reset.
    _require(fault.kind == "watchdog reset" or agent.info.time_unit != "cycles", f"it came back as {fault}")
    return str(fault)


CHECKS = {
    "bytes": _bytes,
    "baud": _baud,
    "ram": _ram,
    "time": _time,
    "flash": _flash,
    "store": _store,
    "noise": _noise,
    "hard-fault": _reported("hard fault"),
    "stack-overflow": _reported("stack overflow"),
    "hang": _reported("hang"),
    "watchdog": _watchdog,
}
_ERASING = ("flash", "store")


def choose_checks(names: list[str] | None) -> list[str]:
    if unknown := [name for name in names or () if name not in CHECKS]:
        raise InputError(f"There is no check {unknown[0]!r}. Choose from: {', '.join(CHECKS)}.")
    return names or list(CHECKS)


def qualify(agent: Agent, names: list[str] | None = None, erase: bool = False) -> Iterator[CheckResult]:
    """Runs these checks, or all. Those of the flash erase the store, so on a board with models they need `erase`."""
    names = choose_checks(names)
    erasing = [name for name in names if name in _ERASING]
    if erasing and not erase and (stored := agent.store.models()):
        raise InputError(
            f"{agent.info.name} holds {names_of(stored)}, which the check {erasing[0]!r} would erase. "
            "Leave that check out, or allow it with --erase (in Robot Framework, erase=True)."
        )
    for name in names:
        agent.trusts_counter = True  # a wrong one fails `time`, and no other check
        try:
            passed, detail = True, CHECKS[name](agent)
        except PortLostError:
            raise
        except NnrigError as error:
            passed, detail = False, str(error)
        finally:
            agent.trusts_counter = False
        yield CheckResult(name, CHECKS[name].__doc__ or name, passed, detail)
        FaultInjector(agent).clear()
