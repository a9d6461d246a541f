"""Starts one of Renode's own platforms, or a user's, with no firmware, and finds its core and its memories."""

import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from nnrig.cpus import Cpu, cpu_of_model, microcontrollers
from nnrig.debugger.chip import Chip
from nnrig.debugger.device import DebuggedDevice
from nnrig.debugger.packets import Connection
from nnrig.debugger.server import GdbServer
from nnrig.debugger.settings import REGISTERS, Region, Settings
from nnrig.errors import TargetError, UnsupportedError
from nnrig.files.access import write_file
from nnrig.sim.monitor import Monitor
from nnrig.sim.platform import FILES, Platform, is_named_like_ram, read_platform, renode_folder
from nnrig.toolchain.paths import source_root

_FLASH = re.compile(r"flash|mram", re.IGNORECASE)
_STRAY = re.compile(r".*\[\w+: 0x\w+\] .*non existing peripheral.*|.*CPU abort.*")
_VECTORS_SIZE = 4096
_TIMEOUT_SECONDS = 120


class SimulatedDevice(DebuggedDevice):
    """One whose simulator nnrig started."""

    def __init__(self, chip: Chip, name: str, monitor: Monitor, log: Path) -> None:
        self._monitor, self._log = monitor, log
        super().__init__(chip, name)

    def is_running(self) -> bool:
        return self._monitor.is_running

    def complaints(self) -> list[str]:
        return _STRAY.findall(self._log.read_text(errors="replace"))

    def log(self) -> str:
        return "\n".join([super().log(), *self.complaints()[:20]])


@contextmanager
def open_platform(name: str, settings: Settings) -> Iterator[SimulatedDevice]:
    """Stops Renode on the way out. Leaving raises if the model's code did what only a simulator forgives."""
    platform = read_platform(name, "board")
    if not any(map(cpu_of_model, platform.cores)):
        raise _no_core(platform, platform.cores)
    with tempfile.TemporaryDirectory(prefix="nnrig-") as temporary:
        folder = Path(temporary)
        for file, content in _files(platform).items():
            write_file(folder / FILES / file, content)
        (folder / "scripts").symlink_to(renode_folder() / "scripts")
        monitor = Monitor(folder)
        try:
            core, cpu, memories = _load(monitor, platform)
            settings = _completed(settings, platform, cpu, memories)
            with closing(_connect(monitor, folder, core)) as connection:
                chip = Chip(GdbServer(connection), settings, resets=False)
                yield (device := SimulatedDevice(chip, Path(name).stem, monitor, folder / "renode.log"))
            if complaints := device.complaints():
                raise TargetError("The model's code did what would fail on a chip:\n" + "\n".join(complaints[:5]))
        finally:
            monitor.stop()


def _files(platform: Platform) -> dict[str, bytes]:
    """Our own peripherals take seconds to compile, so only a platform that may use them gets them."""
    uses_ours = platform.board or any(b"Nnrig." in content for content in platform.files.values())
    server = (source_root() / "sim/renode/gdb/RunnerServer.cs").read_bytes()
    return {"server.cs": server, **(platform.models if uses_ours else {}), **platform.files}


def _no_core(platform: Platform, types: list[str]) -> UnsupportedError:
    return UnsupportedError(
        f"{platform.name} has {', '.join(dict.fromkeys(types)) or 'no core'}, and nnrig compiles for "
        f"{', '.join(microcontrollers())}. `nnrig boards` lists the platforms that have one of those."
    )


def _load(monitor: Monitor, platform: Platform) -> tuple[str, Cpu, list[tuple[str, Region]]]:
    """The name of the first core that nnrig compiles for, its CPU, and the memories that it sees."""
    sources = [name for name in _files(platform) if name.endswith(".cs")]
    try:
        monitor.include([f"{FILES}/{name}" for name in sources])
        monitor.command("mach create")
        monitor.command(f"machine LoadPlatformDescription @{FILES}/{next(iter(platform.files))}")
    except TargetError as error:
        raise platform.refusal(error) from error
    for command in ("logFile @renode.log true", "logLevel 3", "logLevel 2 sysbus"):
        monitor.command(command)
    lines = [line.split() for line in monitor.command("machine RunnerDescribe").splitlines()]
    cores = {line[1]: line[2] for line in lines if line[:1] == ["core"]}
    for core, model in cores.items():
        if cpu := cpu_of_model(model):
            own = (line[2:] for line in lines if line[:2] == ["memory", core])
            return core, cpu, [(name, Region(int(start), int(size))) for name, start, size in own]
    raise _no_core(platform, list(cores.values()))


def _completed(settings: Settings, platform: Platform, cpu: Cpu, memories: list[tuple[str, Region]]) -> Settings:
    """The chip's own RAM goes before any external one."""
    usable = [(name, each) for name, each in memories if each.end < 1 << 32 and not any(map(each.overlaps, REGISTERS))]
    ranked = sorted(usable, key=lambda entry: (entry[1].start >> 30 > 0, -entry[1].size, entry[1].start >> 29 != 1))
    once = {name: next(region for other, region in ranked if other == name) for name, _ in ranked}
    rams = settings.rams or tuple(region for name, region in once.items() if is_named_like_ram(name))
    if not rams:
        raise UnsupportedError(
            f"{platform.name} has no Memory.MappedMemory that is named like a RAM. Say which to use, as in "
            f"renode:{platform.name},ram=0x20000000:128K."
        )
    flashes = (
        Region(region.start + _VECTORS_SIZE, region.size - _VECTORS_SIZE)
        for name, region in once.items()
        if _FLASH.search(name) and region.size > _VECTORS_SIZE and not any(map(region.overlaps, rams))
    )
    return replace(settings, rams=rams, flash=settings.flash or next(flashes, None), cpu=settings.cpu or cpu.name)


def _connect(monitor: Monitor, folder: Path, core: str) -> Connection:
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(folder / "gdb"))
        except OSError as error:
            raise TargetError(f"No socket can be made in {folder} ({error}). Set TMPDIR to a shorter path.") from error
        listener.listen(1)
        monitor.command(f'machine RunnerServe "{core}" "gdb"')
        return Connection(listener.accept()[0], "Renode", _TIMEOUT_SECONDS)
