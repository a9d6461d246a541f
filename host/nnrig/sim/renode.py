"""A board in Renode, with its UART on a pseudo-terminal."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nnrig.boards.board import Board
from nnrig.boards.firmware import Firmware, has_store
from nnrig.errors import InputError, TargetError, UnsupportedError
from nnrig.sim.monitor import Monitor
from nnrig.sim.script import DWT, DWT_LINE, copy_machine, create_machine, load_firmware
from nnrig.toolchain.paths import source_root

_COMPLAINT = re.compile(r"flash rule broken|non existing peripheral|CPU abort")


class RenodeBoard:
    """By convention a platform names these: `cpu`, `nvic`, `uart`, `flash` and `flashController`."""

    def __init__(self, board: Board, firmware: Firmware, monitor: Monitor, folder: Path) -> None:
        self.board, self.firmware, self.monitor, self._folder = board, firmware, monitor, folder
        self.port = str(folder / "uart")

    @property
    def has_strict_flash(self) -> bool:
        return (self.board.folder / "flash.cs").exists()

    def log(self) -> str:
        """Renode's warnings and errors so far."""
        return (self._folder / "renode.log").read_text(errors="replace")

    def complaints(self) -> list[str]:
        """The log's lines about what Renode lets pass and silicon would not: wild accesses, misused flash."""
        # When it cannot push onto a full stack, Renode itself strays on its way into the fault handler.
        excused = ("[cpu: 0x0]", f"[cpu: 0x{self.firmware.fault_handler:X}]")
        lines = filter(_COMPLAINT.search, self.log().splitlines())
        return [line for line in lines if not any(excuse in line for excuse in excused)]

    def reset(self) -> None:
        """The reset button: RAM keeps its contents."""
        self._run("pause", "machine Reset", "start")

    def cycle_power(self) -> None:
        self._run("pause", "machine Reset")
        self._scramble_ram()
        self._run("start")

    def flash_operations(self) -> int:
        """Erases and programmed units so far."""
        return int(self._flash("Operations"), 16)

    def cut_power_at(self, operation: int | None, seed: int = 0) -> None:
        """Tears the flash operation with this number, counted from 0 from now; then the power returns."""
        self._flash(f"CutPowerAfter {-1 if operation is None else int(operation)} {int(seed)}")

    def _flash(self, command: str) -> str:
        if not self.has_strict_flash:
            raise UnsupportedError(f"{self.board.name} has no flash.cs, which this needs. See docs/porting.md.")
        return self.monitor.command(f"flashController {command}")

    def _run(self, *commands: str) -> None:
        for command in commands:
            self.monitor.command(command)

    def _scramble_ram(self) -> None:
        memories = re.findall(r"(\w+) \(MappedMemory\)", self.monitor.command("peripherals"))
        self._run(*(f"{name} InitWithRandomData" for name in memories if not name.startswith("flash")))

    def _boot(self, flash_file: Path | None, gdb_port: int | None) -> None:
        self._run("logFile @renode.log true", "logLevel 2")
        self.monitor.include(copy_machine(self.board, self.firmware, self._folder))
        self._run(*create_machine("@"))
        self._check_counter()
        if flash_file and has_store(self.firmware):
            (self._folder / "flash.bin").symlink_to(flash_file.resolve())
            self._flash('KeepIn "flash.bin"')
        self._run(*load_firmware("@", self.firmware, '"uart"'))
        self._scramble_ram()  # as real RAM starts, which shows up whatever the startup code forgets
        if gdb_port is None:
            self._run("start")
        else:
            self._wait_for_gdb(gdb_port)

    def _check_counter(self) -> None:
        if not self.monitor.command(f"sysbus WhatIsAt {DWT:#x}"):
            raise InputError(
                f"{self.board.folder / 'platform.repl'} has no cycle counter, which the firmware needs to time "
                f"layers. Add `{DWT_LINE}`, with a `frequency` of 1,000,000 times the "
                "CPU's `PerformanceInMips`, which is 100 by default."
            )

    def _wait_for_gdb(self, port: int) -> None:
        shutil.copy(source_root() / "sim/renode/gdb/LoopbackGdb.cs", self._folder)
        self.monitor.include(["LoopbackGdb.cs"])
        try:
            self._run(f"machine StartLoopbackGdbServer {int(port)}")
        except TargetError as error:
            if reason := re.search(r"socket:\[\w+] (.*)", str(error)):
                raise InputError(f"Cannot listen for GDB on port {port}: {reason[1]}. Choose another --gdb.") from error
            raise


@contextmanager
def start_renode(
    board: Board, firmware: Firmware, *, flash_file: Path | None = None, gdb_port: int | None = None
) -> Iterator[RenodeBoard]:
    """Boots the firmware, and stops Renode on the way out.

    `flash_file` keeps the flash from one start to the next. With `gdb_port` the core waits at reset for
    GDB, on 127.0.0.1.
    """
    if gdb_port is not None and not 0 < gdb_port < 1 << 16:
        raise InputError(f"GDB's port lies from 1 to 65,535, and {gdb_port:,} does not. Choose another, such as 3333.")
    if not (board.folder / "platform.repl").is_file():
        raise InputError(f"{board.folder} has no platform.repl, so it cannot be simulated. See docs/porting.md.")
    with tempfile.TemporaryDirectory(prefix="nnrig-") as folder:
        monitor = Monitor(Path(folder))
        try:
            simulated = RenodeBoard(board, firmware, monitor, Path(folder))
            simulated._boot(flash_file, gdb_port)
            yield simulated
        finally:
            monitor.stop()
