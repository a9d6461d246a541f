import pytest

from simulate import FIRMWARE, link


@pytest.fixture(scope="session")
def idle(tmp_path_factory):
    """Gives firmware that only sleeps, for a flash at this address. A test drives its registers through the monitor."""
    folder = tmp_path_factory.mktemp("idle")
    return lambda flash=0: link(folder / f"idle{flash}.elf", [FIRMWARE / "idle.c"], "-O2", flash=flash)
