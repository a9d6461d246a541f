"""The pytest plugin: the fixture `rig`, once for each `--nnrig-target`, and the fixture `simulate`.

pytest loads this in every project on the machine, so it imports the rest of nnrig only when a test asks for a rig.
"""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from nnrig.checks.result import Result
    from nnrig.harness.rig import Rig
    from nnrig.harness.simulation import Simulation

_SIMULATIONS = pytest.StashKey[list["Simulation"]]()
_WAIT_SECONDS = 600


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("nnrig")
    group.addoption(
        "--nnrig-target",
        action="append",
        metavar="TARGET",
        help="run each test that uses `rig` on this target; repeatable (default: native)",
    )
    group.addoption("--nnrig-elf", type=Path, metavar="FILE", help="your own firmware, for the boards among them")
    group.addoption(
        "--nnrig-reproducers",
        type=Path,
        metavar="DIR",
        help="where a failing test leaves its reproducer and HTML page (default: build/nnrig)",
    )
    group.addoption(
        "--nnrig-wait",
        type=float,
        default=_WAIT_SECONDS,
        metavar="SECONDS",
        help="how long a test waits for a real board that is in use (default: %(default)s)",
    )
    parser.addini("nnrig_targets", "the targets to use when --nnrig-target is not given", "args", ["native"])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "nnrig_targets(*names): run this test on these targets, whatever the options")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "nnrig_target" in metafunc.fixturenames:
        marker, config = metafunc.definition.get_closest_marker("nnrig_targets"), metafunc.config
        names = marker.args if marker else config.getoption("nnrig_target") or config.getini("nnrig_targets")
        metafunc.parametrize("nnrig_target", list(dict.fromkeys(names)))


@pytest.fixture(scope="session")
def _nnrig_rigs() -> Iterator[dict[str, "Rig"]]:
    """By target. Under xdist each worker has its own simulators."""
    rigs: dict[str, Rig] = {}
    with ExitStack() as stack:
        yield rigs
        for each in rigs.values():
            stack.push(each)


@pytest.fixture
def rig(nnrig_target: str, _nnrig_rigs: dict[str, "Rig"], pytestconfig: pytest.Config) -> Iterator["Rig"]:
    """A target with no model on it. A simulator is reused from test to test; a real board is locked for one."""
    from nnrig.harness.rig import Rig

    option, here = pytestconfig.getoption, pytestconfig.invocation_params.dir
    if nnrig_target not in _nnrig_rigs:
        has_firmware = option("nnrig_elf") and nnrig_target.startswith(("renode:", "serial:", "gdb:", "probe:"))
        elf = here / option("nnrig_elf") if has_firmware else None
        _nnrig_rigs[nnrig_target] = Rig(nnrig_target, elf=elf, wait=option("nnrig_wait"))
    shared = _nnrig_rigs[nnrig_target]
    shared.reproducers = _folder(pytestconfig)
    shared.release()  # its simulator may have died since the last test
    yield shared
    shared.release()


@pytest.fixture
def simulate(request: pytest.FixtureRequest) -> Callable[..., "Simulation"]:
    """Starts a `nnrig.Simulation`. When the test ends, that is checked and closed."""
    from nnrig.harness.simulation import Simulation

    def start(*arguments: Any, **options: Any) -> Simulation:
        request.addfinalizer((simulation := Simulation(*arguments, **options)).close)
        request.node.stash.setdefault(_SIMULATIONS, []).append(simulation)
        return simulation

    return start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Checks here and not in the fixture, so that a failure is the test's own."""
    __tracebackhide__ = True
    yield
    for simulation in item.stash.get(_SIMULATIONS, []):
        if simulation.needs_check:
            simulation.check()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    used = getattr(item, "funcargs", {}).get("rig")
    if report.when == "call" and report.failed and "_nnrig_rigs" in getattr(item, "fixturenames", ()) and used:
        report.sections += _evidence(used.results, used.reproducers, item.nodeid)
        report.sections += [("nnrig device log", log)] if (log := used.log()) else []
    if report.when == "call" and report.failed and (simulations := item.stash.get(_SIMULATIONS, [])):
        report.sections += [("nnrig console", each.console) for each in simulations if each.console]
        results = [found for each in simulations if (found := each.evidence())]
        report.sections += _evidence(results, _folder(item.config), f"{item.nodeid} simulated")
    return report


def _folder(config: pytest.Config) -> Path:
    from nnrig.harness.rig import REPRODUCERS

    return config.invocation_params.dir / Path(config.getoption("nnrig_reproducers") or REPRODUCERS)


def _evidence(results: Sequence["Result"], folder: Path | None, test: str) -> list[tuple[str, str]]:
    from nnrig.errors import InputError
    from nnrig.files.access import plain_name
    from nnrig.reports import write_reports

    failed = [each for each in results if not each.passed and each.table().rows]
    sections = [(f"nnrig {each.kind}", each.table().as_text()) for each in failed]
    if results and folder:
        page = folder / f"{plain_name(test, os.fsencode(test))}.html"
        try:
            write_reports(results, html=page)
            sections.append(("nnrig page", str(page)))
        except InputError as error:
            sections.append(("nnrig page", str(error)))
    return sections
