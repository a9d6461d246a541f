import os
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nnrig.targets import open_target
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.paths import cache_dir
from support import generated  # noqa: F401 (it makes seeded cases independent of the order of tests)
from support.qemu import MACHINES, QemuDevice
from support.sanitized import SanitizedDevice

_SHARED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", max_examples=60, derandomize=True, **_SHARED)
settings.register_profile("campaign", max_examples=3000, derandomize=False, **_SHARED)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run one case of each test that needs little time.")


def pytest_collection_modifyitems(config, items):
    unwanted = {marker for marker in ("corpus", "fresh") if not os.environ.get(f"NNRIG_{marker.upper()}")}
    if is_quick := config.getoption("quick"):
        unwanted = {"corpus", "fresh", "long", "renode", "slow"}
    kept = [item for item in items if not unwanted & {marker.name for marker in item.iter_markers()}]
    if is_quick:  # Each start of the command takes a second.
        firsts = {item.nodeid.partition("[")[0]: item for item in reversed(kept) if "nnrig" not in item.fixturenames}
        kept = list(reversed(firsts.values()))
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ["NNRIG_CORPUS"]).resolve()
    assert folder.is_dir(), f"NNRIG_CORPUS names {folder}, which is no folder"
    return folder


@pytest.fixture(scope="session")
def sanitized():
    with closing(SanitizedDevice()) as device:
        yield device


@pytest.fixture(scope="session")
def targets(request):
    """Gives the target of a name, of a QEMU machine, or `sanitized`; each is started once and shared by all tests."""
    opened = {}
    with ExitStack() as stack:

        def get(name):
            if name == "sanitized":
                return DeviceTarget(name, request.getfixturevalue("sanitized"))
            if name not in opened and name in MACHINES:
                opened[name] = DeviceTarget(name, stack.enter_context(closing(QemuDevice(name))))
            if name not in opened:
                opened[name] = stack.enter_context(open_target(name))
            return opened[name]

        yield get


@pytest.fixture
def nnrig(tmp_path):
    """Runs the real command in a temporary folder. Whatever it is given, it must not end in a traceback."""

    def run(*arguments, **environment):
        command = [Path(sys.executable).with_name("nnrig"), *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def own_simulated_boards(nnrig, tmp_path, monkeypatch):
    """A cache that shares all but the simulated boards, to leave the user's own alone."""
    (tmp_path / "cache").mkdir()
    for shared in cache_dir().glob("*"):
        if shared.name != "simulated":
            (tmp_path / "cache" / shared.name).symlink_to(shared)
    monkeypatch.setenv("NNRIG_CACHE", str(tmp_path / "cache"))
    yield
    nnrig("boards", "--stop")
