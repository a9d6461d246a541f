"""Who the agent says it is, and whether a model suits it."""

from dataclasses import dataclass, replace

from nnrig.cpus import cpu_numbered
from nnrig.device import TimeUnit
from nnrig.errors import TargetError, UnsupportedError
from nnrig.link import wire
from nnrig.link.advice import Advice
from nnrig.nnm.format import WORD
from nnrig.nnm.reader import kernel_name, parse
from nnrig.toolchain.headers import header

_TIME_UNITS: dict[str, TimeUnit] = {"CYCLES": "cycles", "INSTRUCTIONS": "instructions", "NANOSECONDS": "nanoseconds"}


@dataclass(frozen=True)
class Greeting:
    board: str
    build_id: str
    cpu: str
    time_unit: TimeUnit
    clock_hz: int
    fast_baud: int
    window: int
    """The most data that one frame may carry."""
    model_version: int
    memory_size: int
    """The most RAM that a model may need."""
    store_size: int
    """0 if the board has no store."""
    block_size: int
    unit_size: int
    kernels: frozenset[int]
    has_watchdog: bool

    def within(self, write_size: int) -> "Greeting":
        """With a window of whole flash units, whose frames fit a write of this size when they are repeated too."""
        room = write_size - 1 - len(wire.encode(wire.Frame(0, 0, wire.number(0))))
        return replace(self, window=max(room - room % self.unit_size, self.unit_size))


def read_greeting(body: bytes, advice: Advice) -> Greeting:
    try:
        raw = wire.unpack("WireGreeting", body + wire.number(0))  # earlier firmware has no `lacks_watchdog`
        time_unit = _TIME_UNITS[wire.name_of("WireTimeUnit", raw.time_unit)]
    except (ValueError, KeyError) as error:
        raise TargetError(f"The board's greeting makes no sense ({error}). {advice.renew}") from error
    if not (cpu := cpu_numbered(raw.cpu)):
        raise TargetError(f"The board's greeting makes no sense (CPU {raw.cpu}). {advice.renew}")
    if not raw.store_size:
        raw.block_size = raw.unit_size = WORD
    if not raw.unit_size or not raw.block_size or raw.block_size % raw.unit_size or raw.store_size % raw.block_size:
        raise TargetError(
            f"{wire.text(raw.board)} declares a store of {raw.store_size} bytes in blocks of {raw.block_size} and "
            f"units of {raw.unit_size}, which do not divide each other. Correct its board.c or memory.ld."
        )
    bits = int.from_bytes(bytes(raw.kernels), "little")
    return Greeting(
        board=wire.text(raw.board),
        build_id=bytes(raw.build_id).hex(),
        cpu=cpu.name,
        time_unit=time_unit,
        clock_hz=raw.clock_hz,
        fast_baud=raw.fast_baud,
        window=raw.window,
        model_version=raw.model_version,
        memory_size=raw.memory_size,
        store_size=raw.store_size,
        block_size=raw.block_size,
        unit_size=raw.unit_size,
        kernels=frozenset(kernel for kernel in range(bits.bit_length()) if bits >> kernel & 1),
        has_watchdog=not raw.lacks_watchdog,
    )


def check_suits(greeting: Greeting, model: bytes, advice: Advice) -> None:
    """Raises if the board could never run this model. The store checks its own room."""
    parsed, board = parse(model), greeting.board
    version = header("runtime/nnm_format.h").constant("NNM_VERSION")
    if greeting.model_version != version:
        raise UnsupportedError(
            f"{parsed.name} is in version {version} of the model format, and the firmware on {board} reads "
            f"version {greeting.model_version}. {advice.renew}"
        )
    if lacking := sorted(parsed.kernels - greeting.kernels):
        raise UnsupportedError(
            f"{parsed.name} needs kernels that the firmware on {board} lacks: "
            f"{', '.join(map(kernel_name, lacking))}. {advice.add_kernels}"
        )
    if (excess := parsed.memory_size - greeting.memory_size) > 0:
        raise UnsupportedError(
            f"{parsed.name} needs {parsed.memory_size:,} bytes of RAM; {board} has {greeting.memory_size:,} free, "
            f"{excess:,} too few. Use a smaller model or a larger board."
        )
