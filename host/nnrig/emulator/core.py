"""Calls the functions of a bare Cortex-M program, and says what each call cost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from nnrig.boards.board import FlashTiming, Timing
from nnrig.boards.symbols import locate
from nnrig.cpus import cpu_named
from nnrig.emulator.dual_issue import needs
from nnrig.emulator.instructions import declarations, decode
from nnrig.emulator.single_issue import alone
from nnrig.errors import TargetError, UnsupportedError
from nnrig.toolchain.build import Build, build, host_compiler
from nnrig.toolchain.paths import source_root

INSTRUCTION_LIMIT = 500_000_000
"""Several seconds of a Cortex-M4's time, and about half a minute of the host's."""
NO_WAITS = Timing(megahertz=1, flash=FlashTiming(wait_states=0, line_bytes=4))


@dataclass(frozen=True)
class Cost:
    instructions: int = 0
    cycles: int = 0
    """Modelled."""
    flash_waits: int = 0
    ram_waits: int = 0
    """These two are shares of the cycles."""
    stack: int = 0
    """The deepest, in bytes."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.instructions + other.instructions,
            self.cycles + other.cycles,
            self.flash_waits + other.flash_waits,
            self.ram_waits + other.ram_waits,
            max(self.stack, other.stack),
        )


def _cost(struct: Any) -> Cost:
    return Cost(struct.instructions, struct.cycles, struct.waits.flash, struct.waits.ram, struct.stack)


def link_flags() -> list[str]:
    """What places a program where the emulator has its code."""
    return ["-nostartfiles", f"-Wl,--nmagic,-e0,-Ttext={declarations().constant('EMULATOR_FLASH'):#x}"]


@cache
def _library() -> Any:
    package = find_spec("unicorn")
    folder = Path(package.origin).parent if package and package.origin else Path()
    shared = [path for path in folder.glob("lib/libunicorn.*") if path.suffix != ".a"]
    if not package or not shared:
        raise TargetError("The estimate needs Unicorn's library and headers. Run `pip install --force unicorn`.")
    recipe = Build(
        name="libemulator.so",
        compiler=host_compiler(),
        sources=sorted((source_root() / "sim/emulator").glob("*.c")),
        flags=("-fPIC", "-D_DEFAULT_SOURCE"),
        link_flags=("-shared", str(shared[0]), f"-Wl,-rpath,{shared[0].parent}"),
        include_dirs=[folder / "include"],
    )
    return declarations().ffi.dlopen(str(build(recipe)))


class Core:
    """Memory and caches keep their contents from call to call."""

    def __init__(self, program: Path, cpu: str, timing: Timing = NO_WAITS) -> None:
        self.program = program
        self._dual_issue = "dual_issue" in cpu_named(cpu).features
        self.executed: set[int] = set()
        """The address of every instruction that has run."""
        self.timed: set[int] = set()
        """The functions whose return ends a lap. Add one before it first runs."""
        self.laps: list[Cost] = []
        """Of the last call. The last of them ends with it."""
        self.on_lap: Callable[[], object] | None = None
        self._ffi: Any = declarations().ffi
        self._lib = _library()
        self._failure: BaseException | None = None
        self._decoder = self._ffi.callback("Decoder", self._decode, onerror=self._keep_failure)
        self._lap_taker = self._ffi.callback("LapTaker", self._take_lap, onerror=self._keep_failure)
        figures = timing.model_dump(exclude={"megahertz": True, "memory": {"dtcm_kilobytes"}}, exclude_none=True)
        chip = self._ffi.new("Chip *", figures | {"dual_issue": self._dual_issue})
        handle = self._lib.emulator_open(_unicorn_model(cpu), chip, self._decoder, self._lap_taker)
        if not handle:
            raise TargetError("Unicorn could not start. It reserves 600 MB of address space: check `ulimit -v`.")
        self._handle = self._ffi.gc(handle, self._lib.emulator_close)
        with program.open("rb") as stream:
            elf = ELFFile(stream)
            for segment in elf.iter_segments("PT_LOAD"):
                self.write(segment["p_vaddr"], segment.data())
            table = elf.get_section_by_name(".symtab")
            assert isinstance(table, SymbolTableSection)
            self.symbols = {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}

    def close(self) -> None:
        self._ffi.release(self._handle)

    def empty_caches(self) -> None:
        self._check(self._lib.emulator_empty_caches(self._handle), "emptying its caches")

    def write(self, address: int, data: bytes) -> None:
        self._check(self._lib.emulator_write(self._handle, address, data, len(data)), f"writing {address:#x}")

    def read(self, address: int, size: int) -> bytes:
        data = self._ffi.new("char[]", size)
        self._check(self._lib.emulator_read(self._handle, address, data, size), f"reading {address:#x}")
        return bytes(self._ffi.buffer(data))

    def call(self, function: str, *arguments: int, limit: int = INSTRUCTION_LIMIT) -> tuple[int, Cost]:
        """Returns the function's result too. It takes up to eight integers."""
        self.laps = []
        call, words = self._ffi.new("Call *"), self._ffi.new("uint32_t[8]", arguments)
        error = self._lib.emulator_call(self._handle, self.symbols[function], words, limit, call)
        if self._failure:
            raise self._failure
        if error:
            self._check(error, f"in {locate(self.program, call.address)}")
        if not call.finished:
            raise UnsupportedError(
                f"The model takes more than {INSTRUCTION_LIMIT:,} instructions, which is the estimate's limit: "
                "that is seconds on a microcontroller. Profile it on a board, or try a smaller model."
            )
        self.laps.append(_cost(call.cost))
        return call.result, sum(self.laps, Cost())

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def _take_lap(self, lap: Any) -> int:
        self.laps.append(_cost(lap))
        if self.on_lap:
            self.on_lap()
        return 1

    def _decode(self, address: int, struct: Any) -> None:
        instruction = decode(self.read(address, 4), address)
        timing = {"needs": needs(instruction)} if self._dual_issue else {"alone": alone(instruction)}
        struct[0] = instruction.as_struct() | timing | {"is_timed": address in self.timed}
        self.executed.add(address)

    def _keep_failure(self, kind: object, failure: BaseException, traceback: object) -> None:
        """Nothing, Ctrl-C included, can be raised through C."""
        self._failure = failure

    def _check(self, error: Any, where: str) -> None:
        if error:
            raise TargetError(f"The emulator stopped {where}: {self._ffi.string(error).decode()}. Please report this.")


def _unicorn_model(cpu: str) -> int:
    from unicorn import arm_const

    return int(getattr(arm_const, f"UC_CPU_ARM_{cpu.upper().replace('-', '_')}"))
