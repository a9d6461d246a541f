"""The user's own firmware on a simulated board. The command line, pytest and Robot Framework are fronts for this."""

import io
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nnrig.boards.program import Program
from nnrig.boards.variables import find_symbol, value_of
from nnrig.checks.simulate.budget import Budget
from nnrig.checks.simulate.findings import Inference, Problem
from nnrig.checks.simulate.health import whereabouts
from nnrig.checks.simulate.report import SimulationReport
from nnrig.checks.simulate.session import Session
from nnrig.checks.simulate.verdict import report_of, state_of
from nnrig.compiler import CompileOptions
from nnrig.compiler.options import compile_options
from nnrig.device import Progress, no_progress
from nnrig.errors import CheckError, InputError, TargetError
from nnrig.files.access import write_file
from nnrig.files.outputs import ARRAYS, check_outputs
from nnrig.harness.loaded_model import AnyPath
from nnrig.inputs.amounts import byte_count
from nnrig.inputs.labels import label_key
from nnrig.sim import events
from nnrig.sim.platform import read_platform
from nnrig.targets import Model
from nnrig.toolchain.install import check_renode_host

MAX_SECONDS = 86_400
_SLICE = 0.5
_PROMPT_SECONDS = 0.02
"""After so long with no end, a line is a prompt."""


class Simulation:
    """Boots an ELF file, and holds it at reset. Virtual time passes only in `run_for`, `run_until` and `press`.

    Those raise CheckError as soon as the firmware faults or an inference is wrong. At its end, a `with` block calls
    `check`, which also fails on a hang, a model that never ran, or a missed budget.
    """

    def __init__(
        self,
        elf: AnyPath,
        platform: AnyPath,
        models: AnyPath | Model | Iterable[AnyPath | Model] = (),
        *,
        console: str | None = None,
        max_latency: float | None = None,
        max_load: float | None = None,
        max_stack: int | str | None = None,
        max_lost: int | None = None,
        max_clipping: float | None = None,
        max_resets: int = 0,
        input_tolerance: float = 1,
        save_inputs: AnyPath | None = None,
        progress: Progress = no_progress,
        options: CompileOptions | None = None,
        **compiler_options: Any,
    ) -> None:
        """The keywords are the flags of `nnrig simulate`. Latency is in milliseconds, and shares are in percent."""
        stack = None if max_stack is None else byte_count(max_stack)
        self._budget = Budget(max_latency, max_load, stack, max_lost, max_clipping, max_resets)
        if not 0 <= input_tolerance <= 100:
            raise InputError(f"An input tolerance of {input_tolerance} percent is not possible. Give 0 to 100.")
        program, self._progress = Program(Path(elf)), progress
        check_renode_host()
        found = read_platform(os.fspath(platform))
        given = [models] if isinstance(models, str | os.PathLike | Model) else list(models)
        self._saved = Path(save_inputs) if save_inputs else None
        if self._saved and not given:
            raise InputError("There are no inputs to save without a model. Name one.")
        check_outputs([(self._saved, ARRAYS)], [Path(elf)])
        self._read_lines = self._read_inferences = 0
        self._checked_at = 0.0
        self.last_report: SimulationReport | None = None
        """Of the last `check`, or of the failure that was raised."""
        with ExitStack() as resources:
            folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="nnrig-")))
            self._open: Session | None = Session(program, found, folder)
            resources.enter_context(closing(self._open.machine))
            named = _named(given, options or compile_options(**compiler_options))
            self._open.boot(named, console, input_tolerance / 100, bool(self._saved))
            self._resources, self._gathered = resources.pop_all(), self._open

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *rest: object) -> None:
        __tracebackhide__ = True
        with closing(self):
            if not error and self.needs_check:
                self.check()

    def close(self) -> None:
        """Stops Renode, and checks nothing."""
        self._open = None
        self._resources.close()

    @property
    def needs_check(self) -> bool:
        """Whether it has run since the last `check`, or since the failure that it last raised."""
        return bool(self._open and self.seconds != self._checked_at)

    @property
    def seconds(self) -> float:
        """The virtual time."""
        return self._gathered.seconds

    @property
    def console(self) -> str:
        """All that the firmware has printed."""
        return self._gathered.console

    @property
    def inferences(self) -> list[Inference]:
        """Each has `model`, `seconds`, `latency`, `passed`, `label`, `findings` and `outputs`."""
        return list(self._gathered.inferences)

    def feed(self, peripheral: str, file: AnyPath) -> None:
        """It plays from now, or from when the firmware starts the sensor, in place of any earlier file."""
        self._session.feed(peripheral, Path(file))

    def run_for(self, seconds: float, *, check: bool = True) -> None:
        """With `check` false, only a fault ends it early, and nothing is raised."""
        __tracebackhide__ = True
        self._run(seconds, None, check)

    def run_until(
        self,
        *,
        console: str | re.Pattern[str] | None = None,
        pin: str | None = None,
        on: bool = True,
        function: str | None = None,
        answer: str | None = None,
        timeout: float = 10,
    ) -> Any:
        """Runs until one thing happens, and at most a millisecond more. Raises CheckError after `timeout` seconds.

        `console` is a text or a pattern in a line that no earlier call has found; that line is returned. `pin` is an
        LED, or a port's pin such as `gpio0.13`, which is to be `on`. `function` is to be entered. `answer` is the label
        of a new inference, which is returned.
        """
        __tracebackhide__ = True
        if sum(each is not None for each in (console, pin, function, answer)) != 1:
            raise InputError("Say what to wait for, with one of console, pin, function and answer.")
        session, heard = self._session, list[events.Event]()
        found: Callable[[], Any]
        if console is not None:
            what, found = f"print {getattr(console, 'pattern', console)!r}", lambda: self._line_with(console)
        elif answer is not None:
            what, found = f"answer {answer!r}", lambda: self._inference_with(answer)
        elif pin is not None:
            name = self._watched(pin)
            heard.append(events.Pin(0, name, session.levels[name]))
            what, found = f"turn {pin} {'on' if on else 'off'}", lambda: (name, on) in (x[1:] for x in heard) or None
        else:
            address = find_symbol(session.program, function or "", is_function=True).address
            session.machine.watch_function(address)
            what, found = f"call {function}()", lambda: (address,) in (x[1:] for x in heard) or None
        session.listener = lambda event: heard.append(event) if isinstance(event, events.Pin | events.Call) else None
        try:
            result = self._run(timeout, found, check=True)
        finally:
            session.listener = None
        if result is None:
            self._fail(
                f"The firmware did not {what} in {timeout:g} s. {whereabouts(session.program, state_of(session))}"
            )
        return None if result is True else result

    def press(self, button: str, seconds: float = 0.1) -> None:
        """Holds a button down for so long, and lets it go."""
        __tracebackhide__ = True
        name = self._session.part(button, "button", lambda part: part.role == "button").name
        self._session.machine.set_button(name, True)
        self.run_for(seconds)
        self._session.machine.set_button(name, False)

    def pin(self, name: str) -> bool:
        """Whether an LED is lit, or an output such as `gpio0.13` is high."""
        return self._session.levels[self._watched(name)]

    def read(self, variable: str) -> Any:
        """A global or static variable, as a number, a list or a dict."""
        symbol = find_symbol(self._session.program, variable, is_function=False)
        return value_of(self._session.program, symbol, self._session.machine.read(symbol.address, symbol.size))

    def monitor(self, command: str) -> str:
        """Runs a command of Renode's monitor, and returns what it printed. Let no such command run the machine."""
        return self._session.machine.command(command)

    def report(self) -> SimulationReport:
        """Of all that has happened so far."""
        return report_of(self._session, self._budget, is_final=True)

    def check(self, *, check: bool = True) -> SimulationReport:
        """Saves the inputs, and returns the report. If that has failed it raises CheckError, unless told not to."""
        __tracebackhide__ = True
        self.last_report = report = self.report()
        self._checked_at = self.seconds
        self._save_inputs()
        if check and not report.passed:
            raise CheckError(report.summary())
        return report

    def evidence(self) -> SimulationReport | None:
        """For a test that has failed in any way: the report up to now, if Renode can still give one."""
        if self._open and not (self.last_report and self.last_report.seconds == self.seconds):
            with suppress(TargetError):
                self.last_report = report_of(self._open, self._budget, is_final=False)
        return self.last_report

    @property
    def _session(self) -> Session:
        if not self._open:
            raise TargetError("This simulation is closed. Start another.")
        return self._open

    def _run(self, seconds: float, found: Callable[[], Any] | None, check: bool) -> Any:
        __tracebackhide__ = True
        if not (math.isfinite(seconds) and 0 <= seconds <= MAX_SECONDS):
            raise InputError(f"A simulation cannot run for {seconds} seconds. Give 0 to {MAX_SECONDS:,}.")
        session, start = self._session, self.seconds
        checked = len(session.inferences)
        while True:
            is_wrong = not all(each.passed for each in session.inferences[checked:])
            if check and (is_wrong or session.fault or session.missing):
                self._fail(None)
            checked, left = len(session.inferences), round((start + seconds - self.seconds) * 1e9)
            if (result := found and found()) is not None or left <= 0 or session.fault:
                self._progress("Simulating", 1, 1)
                return result
            self._progress("Simulating", int(1000 * (self.seconds - start)), math.ceil(1000 * seconds))
            is_printing = found and self.seconds - session.printed_at < _PROMPT_SECONDS
            session.machine.run(min(left, round(1e9 * (_PROMPT_SECONDS if is_printing else _SLICE))), wakes=bool(found))

    def _fail(self, reason: str | None) -> None:
        __tracebackhide__ = True
        report = report_of(self._session, self._budget, is_final=False)
        if reason:
            report = replace(report, problems=[*report.problems, Problem("timeout", reason)])
        self.last_report, self._checked_at = report, self._checked_at if reason else self.seconds
        self._save_inputs()
        raise CheckError(report.summary())

    def _line_with(self, wanted: str | re.Pattern[str]) -> str | None:
        pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
        for at, line in enumerate(self._session.lines[self._read_lines :], self._read_lines + 1):
            is_over = line.text.endswith("\n") or self.seconds - self._session.printed_at >= _PROMPT_SECONDS
            if is_over and pattern.search(text := line.text.rstrip("\r\n")):
                self._read_lines = at
                return text
        return None

    def _inference_with(self, label: str) -> Inference | None:
        for at, each in enumerate(self._session.inferences[self._read_inferences :], self._read_inferences + 1):
            if each.label and not each.is_self_test and label_key(each.label) == label_key(label):
                self._read_inferences = at
                return each
        return None

    def _watched(self, pin: str) -> str:
        session = self._session
        if not (numbered := re.fullmatch(r"(.+)[.:@](\d{1,3})", pin)):
            return session.part(pin, "LED", lambda part: part.role == "led").name
        port = session.part(numbered[1], "GPIO port", lambda part: part.role == "port").name
        if (name := f"{port}.{int(numbered[2])}") not in session.levels:
            try:
                session.machine.watch_pin(port, int(numbered[2]))
            except TargetError as error:
                raise InputError(f"{port} has no pin {numbered[2]}. Pins count from 0.") from error
        return name

    def _save_inputs(self) -> None:
        """With several models or shapes, each gets a numbered file."""
        groups: dict[object, list[list[Any]]] = {}
        for name, watch in self._session.watches.items():
            for inputs in watch.saved:
                groups.setdefault((name, *(each.shape for each in inputs)), []).append(inputs)
        is_one = len(groups) == len(self._session.watches) == 1
        for number, rows in enumerate(groups.values(), 1) if self._saved else ():
            assert self._saved
            path = self._saved if is_one else self._saved.with_stem(f"{self._saved.stem}-{number}")
            check_outputs([(path, ARRAYS)])
            content = io.BytesIO()
            np.savez(content, **{f"input_{at}": np.stack(column) for at, column in enumerate(zip(*rows, strict=True))})  # type: ignore[arg-type]
            write_file(path, content.getvalue())


def _named(given: Iterable[AnyPath | Model], options: CompileOptions) -> dict[str, Model]:
    """By their files' names; or by their paths, where those are the same."""
    entries = [each if isinstance(each, Model) else Path(each) for each in given]
    names = [each.name for each in entries]
    models = {
        str(each) if names.count(each.name) > 1 and isinstance(each, Path) else each.name: (
            each if isinstance(each, Model) else Model.read(each, options)
        )
        for each in entries
    }
    for model in models.values():
        assert model.graph  # a compiled file has no reference
    return models
