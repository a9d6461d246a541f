"""The library itself: its target, and what happens to it between tests."""

from pathlib import Path
from typing import Any

from robot.api import Failure, logger
from robot.api.deco import keyword, library
from robot.libraries.BuiltIn import BuiltIn

from nnrig.checks.result import Unfinished
from nnrig.errors import CheckError, TargetError
from nnrig.harness.rig import Rig
from nnrig.reports import write_reports
from nnrig.robot.boards import BoardKeywords
from nnrig.robot.models import ModelKeywords
from nnrig.robot.simulation import SimulationKeywords

_WAIT_SECONDS = 600


@library(scope="SUITE", listener="SELF")
class Nnrig(ModelKeywords, BoardKeywords, SimulationKeywords):
    """Runs and checks neural networks on a target: ``reference``, ``native``, ``renode:BOARD``, ``serial:URL``,
    ``probe:CHIP``, ``gdb:HOST:PORT,ram=START:SIZE`` or ``http://HOST:PORT``.

    | ``Library``      | ``nnrig.robot.Nnrig``      | ``renode:nucleo-f429zi`` |
    | `Verify Model`   | ``${CURDIR}/model.tflite``    |                          |

    = Targets =

    The target is the one of `Open Target`; or else the library's argument, the variable ``${TARGET}``, or ``native``.
    It starts when a keyword first needs it, and stops when the suite ends, however it ends.

    A simulator stays up from test to test, and one that has died or failed is replaced for the next test.
    A real or served board is locked for one test at a time, so suites under pabot take turns on it.

    = Models =

    A keyword that is given no ``model`` uses the one of `Load Model`. Its state is reset for each test.

    = Your own firmware =

    `Boot Firmware` starts an ELF file on a simulated board of its own, with no target. Virtual time passes only in
    `Run Firmware For`, `Press Button` and the keywords that start with ``Run Until``.

    = Failures =

    A failed check's message is its diagnosis. The log has the table of layers, the device's log, and a link to a page
    with pictures. That page and the reproducer lie in ``${OUTPUT DIR}/nnrig``.
    """

    def __init__(self, target: str | None = None, *, elf: Path | None = None, wait: float = _WAIT_SECONDS) -> None:
        """``elf`` is your own firmware. ``wait`` is how many seconds to wait for a board that is in use."""
        super().__init__()
        self._default, self._elf, self._wait = target, elf, wait
        self._opened: Rig | None = None
        self._first_of_test = 0

    def _start_test(self, data: Any, result: Any) -> None:
        self._first_of_test = len(self._results)
        self._release(result)

    def _end_test(self, data: Any, result: Any) -> None:
        try:
            self._end_simulation(checks=result.status == "PASS")
        except (Failure, TargetError) as error:
            result.status, result.message = "FAIL", str(error)
        self._release(result)
        if result.status == "FAIL":
            self._record_failure(result.name, result.message)

    def _record_failure(self, test: str, message: str) -> None:
        """So that no report passes a test that failed outside a check, or in one that never gave a result."""
        if all(each.passed for each in self._results[self._first_of_test :]):
            target = self._opened.name if self._opened else self._default or "native"
            self._results.append(Unfinished(test, target, message, CheckError.exit_status))

    def _close(self) -> None:
        self._end_simulation(checks=False)
        self.close_target()

    def _release(self, result: Any) -> None:
        try:
            if self._opened:
                self._opened.release()
        except TargetError as error:
            result.status, result.message = "FAIL", "\n".join(filter(None, [result.message, str(error)]))

    def _new_rig(self, name: str | None, elf: Path | None) -> Rig:
        variable = BuiltIn().get_variable_value
        name = name or self._default or variable("${TARGET}") or "native"
        return Rig(name, elf=elf or self._elf, wait=self._wait, reproducers=Path(variable("${OUTPUT DIR}")) / "nnrig")

    @property
    def _rig(self) -> Rig:
        self._opened = self._opened or self._new_rig(None, None)
        return self._opened

    @keyword
    def open_target(self, target: str | None = None, *, elf: Path | None = None) -> None:
        """Boots or connects to a target now, after closing any other. ``elf`` is your own firmware."""
        self.close_target()
        self._opened = self._new_rig(target, elf)
        logger.info(f"{self._rig.name} counts {self._rig.target.time_unit}.\n{self._rig.log()}".strip())

    @keyword
    def close_target(self) -> None:
        """Stops the simulator, or releases the port."""
        rig, self._opened, self._loaded = self._opened, None, None
        if rig:
            rig.close()

    @keyword
    def get_device_log(self) -> str:
        """Who the device is, its last fault, and a simulator's warnings."""
        return self._rig.log()

    @keyword
    def write_reports(self, *, html: Path | None = None, junit: Path | None = None, json: Path | None = None) -> None:
        """Writes the results of all checks in this suite so far, and an error for each test that failed otherwise."""
        variable = BuiltIn().get_variable_value
        if variable("${TEST STATUS}") == "FAIL":  # in the test's teardown
            self._record_failure(variable("${TEST NAME}"), variable("${TEST MESSAGE}"))
        running = self._simulation
        unchecked = [running.report()] if running and running.needs_check else []
        write_reports([*self._results, *unchecked], html=html, junit=junit, json=json)
