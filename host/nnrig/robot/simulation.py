"""Keywords for the user's own firmware on a simulated board."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from robot.api import Failure, logger
from robot.api.deco import keyword

from nnrig.checks.result import Result
from nnrig.checks.simulate.findings import Inference
from nnrig.checks.simulate.report import SimulationReport
from nnrig.errors import CheckError, InputError
from nnrig.harness.simulation import Simulation
from nnrig.wording import printable

_Value = TypeVar("_Value")
_Result = TypeVar("_Result", bound=Result)


class SimulationKeywords(ABC):
    _simulation: Simulation | None = None

    @abstractmethod
    def _checked(self, check: Callable[[], _Result]) -> _Result: ...

    @property
    def _booted(self) -> Simulation:
        if not self._simulation:
            raise InputError("No firmware is running. Use `Boot Firmware` first, in the same test.")
        return self._simulation

    def _running(self, action: Callable[[], _Value]) -> _Value:
        """A failure is logged with its report and its page."""
        simulation = self._booted
        try:
            return action()
        except CheckError:
            if report := simulation.last_report:
                self._report(report)
            raise

    def _report(self, report: SimulationReport) -> SimulationReport:
        logger.info(printable(report.console))
        return self._checked(lambda: report)

    def _end_simulation(self, checks: bool) -> None:
        simulation, self._simulation = self._simulation, None
        if simulation:
            with closing(simulation):
                if checks and simulation.needs_check:
                    self._report(simulation.check(check=False))

    @keyword
    def boot_firmware(
        self,
        elf: Path,
        platform: str,
        *models: Path,
        console: str | None = None,
        max_latency: float | None = None,
        max_load: float | None = None,
        max_stack: str | None = None,
        max_lost: int | None = None,
        max_clipping: float | None = None,
        max_resets: int = 0,
        input_tolerance: float = 1,
        save_inputs: Path | None = None,
        **options: Any,
    ) -> None:
        """As ``nnrig simulate``, but it waits at reset. When the test ends, it is checked and stopped.

        ``options`` are the compiler's, as for `Load Model`.
        """
        self._end_simulation(checks=True)
        self._simulation = Simulation(
            elf,
            platform,
            models,
            console=console,
            max_latency=max_latency,
            max_load=max_load,
            max_stack=max_stack,
            max_lost=max_lost,
            max_clipping=max_clipping,
            max_resets=max_resets,
            input_tolerance=input_tolerance,
            save_inputs=save_inputs,
            **options,
        )

    @keyword
    def feed_sensor(self, peripheral: str, file: Path) -> None:
        """It plays from now, or from when the firmware starts the sensor."""
        self._booted.feed(peripheral, file)

    @keyword
    def run_firmware_for(self, seconds: float) -> None:
        """Of virtual time. Like all keywords that run it, this fails at a fault or a wrong inference."""
        self._running(lambda: self._booted.run_for(seconds))

    @keyword
    def run_until_console_shows(self, text: str, *, timeout: float = 10, regexp: bool = False) -> str:
        """Returns the line, which no earlier call has found."""
        return str(
            self._running(lambda: self._booted.run_until(console=re.compile(text) if regexp else text, timeout=timeout))
        )

    @keyword
    def run_until_pin_is(self, pin: str, on: bool = True, *, timeout: float = 10) -> None:
        """``pin`` is an LED such as ``led1``, or a port's pin such as ``gpio0.13``. ``on`` may be ON or OFF."""
        self._running(lambda: self._booted.run_until(pin=pin, on=on, timeout=timeout))

    @keyword
    def run_until_function(self, name: str, *, timeout: float = 10) -> None:
        """Until it is entered."""
        self._running(lambda: self._booted.run_until(function=name, timeout=timeout))

    @keyword
    def run_until_answer(self, label: str, *, timeout: float = 10) -> Inference:
        """Returns the next inference with this label."""
        inference: Inference = self._running(lambda: self._booted.run_until(answer=label, timeout=timeout))
        return inference

    @keyword
    def press_button(self, name: str, seconds: float = 0.1) -> None:
        """Holds it down for so long, and lets it go."""
        self._running(lambda: self._booted.press(name, seconds))

    @keyword
    def pin_should_be(self, pin: str, on: bool = True) -> None:
        """Now, as for `Run Until Pin Is`."""
        if self._booted.pin(pin) != on:
            raise Failure(f"The pin {pin} is {'off' if on else 'on'} at {self._booted.seconds:.3f} s.")

    @keyword
    def read_firmware_variable(self, name: str) -> Any:
        """A global or static variable, as a number, a list or a dictionary."""
        return self._booted.read(name)

    @keyword
    def get_console(self) -> str:
        """All that the firmware has printed."""
        return self._booted.console

    @keyword
    def get_inferences(self) -> list[Inference]:
        """Each has ``model``, ``seconds``, ``latency``, ``passed``, ``label``, ``findings`` and ``outputs``."""
        return self._booted.inferences

    @keyword
    def run_monitor_command(self, command: str) -> str:
        """Returns what Renode printed."""
        return self._booted.monitor(command)

    @keyword
    def check_firmware(self) -> SimulationReport:
        """Fails on all that ``nnrig simulate`` does. The result has ``load``, ``stack`` and ``inferences``."""
        return self._report(self._booted.check(check=False))
