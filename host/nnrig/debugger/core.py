"""Finds out which core a debugger has reached, and what code runs on it."""

from contextlib import suppress
from dataclasses import dataclass

from nnrig.cpus import Cpu, cpu_named, cpu_with_part, microcontrollers
from nnrig.debugger.server import GdbServer, RefusedError
from nnrig.errors import TargetError, UnsupportedError

VTOR, CYCCNT = 0xE000ED08, 0xE0001004
_CPUID, _ISAR3, _CPACR, _MVFR0 = 0xE000ED00, 0xE000ED6C, 0xE000ED88, 0xE000EF40
_DHCSR, _DEMCR, _DWT_CTRL = 0xE000EDF0, 0xE000EDFC, 0xE0001000
_SYST_CSR, _NVIC_ICER, _ICSR, _MPU_CTRL = 0xE000E010, 0xE000E180, 0xE000ED04, 0xE000ED94
_CCR, _CCSIDR, _CSSELR, _ICIALLU, _DCCISW = 0xE000ED14, 0xE000ED80, 0xE000ED84, 0xE000EF50, 0xE000EF74
_DATA_CACHE, _CODE_CACHE = 1 << 16, 1 << 17
_FULL_FPU_ACCESS = 0xF00000
_WITHOUT_DSP = "cortex-m3"
"""Its code also runs on a later core whose maker left that extension out."""


@dataclass(frozen=True)
class Core:
    cpu: Cpu
    flags: tuple[str, ...]
    """For the compiler: those of the CPU, less the floats that this chip lacks."""
    is_silicon: bool
    """A simulator has no debug registers, and so does not know that it is being debugged."""
    may_count_cycles: bool


def identify(server: GdbServer, named: str | None = None) -> Core:
    """`named` overrules the core's own word."""
    cpuid = server.word_or_zero(_CPUID)
    if cpuid >> 16 & 0xF not in (0xC, 0xF) or cpuid == 0xFFFFFFFF:
        raise TargetError(
            f"{server.name} reaches no Cortex-M: its CPUID register reads 0x{cpuid:08x}. The debug port may be locked, "
            "or the board may be off or held in reset. Unlocking erases the chip, so nnrig leaves that to you."
        )
    if not (cpu := cpu_named(named) if named else cpu_with_part(cpuid >> 4 & 0xFFF)):
        raise UnsupportedError(
            f"{server.name} reaches a core that nnrig does not know, with the CPUID 0x{cpuid:08x}. If it runs the code "
            f"of one of {', '.join(microcontrollers())}, add that to the target as cpu=NAME."
        )
    is_silicon = bool(server.word_or_zero(_DHCSR) & 1)
    is_baseline = cpuid >> 16 & 0xF == 0xC
    instructions = server.word_or_zero(_ISAR3) if cpuid >> 12 & 0xF == 0xD else 0  # Armv8-M has the choice
    if not named and "plain_c" not in cpu.features and instructions and instructions >> 4 & 0xF < 3:
        cpu = cpu_named(_WITHOUT_DSP)
    flags = tuple(cpu.firmware_flags)
    if floats := _float_flags(server, cpu):  # in place of the CPU's: given both, GCC links the wrong C library
        flags = (*(flag for flag in flags if not flag.startswith(("-mfloat-abi", "-mfpu"))), *floats)
    return Core(cpu, flags, is_silicon, not is_baseline and (not is_silicon or _has_cycle_counter(server)))


def _float_flags(server: GdbServer, cpu: Cpu) -> tuple[str, ...]:
    """Empty if the CPU's own suit this chip."""
    if "-mfloat-abi=hard" not in cpu.flags:
        return ()
    if not (features := server.word_or_zero(_MVFR0)):
        # Renode lacks that register, but as on a chip, access to an FPU can be granted only if there is one.
        with suppress(RefusedError):
            server.set_word(_CPACR, server.word(_CPACR) | _FULL_FPU_ACCESS)
        return () if server.word_or_zero(_CPACR) & _FULL_FPU_ACCESS else ("-mfloat-abi=soft",)
    wants_doubles = not any("-sp-" in flag for flag in cpu.flags)
    return ("-mfloat-abi=hard", "-mfpu=fpv5-sp-d16") if wants_doubles and not features >> 8 & 0xF else ()


def _has_cycle_counter(server: GdbServer) -> bool:
    server.set_word(_DEMCR, server.word(_DEMCR) | 1 << 24)  # TRCENA
    control = server.word_or_zero(_DWT_CTRL)
    return bool(control) and not control >> 25 & 1  # NOCYCCNT


def make_safe_to_load(server: GdbServer, core: Core) -> None:
    """Stops what would spoil or block code that the debugger writes into RAM: interrupts, the MPU and the caches.

    Simulators have no caches and ignore such writes, and the runner sees to the rest again when it starts.
    """
    if not core.is_silicon:
        return
    server.set_word(_SYST_CSR, 0)
    for word in range(15 if server.word(_CPUID) >> 16 & 0xF == 0xF else 1):
        server.set_word(_NVIC_ICER + 4 * word, 0xFFFFFFFF)
    server.set_word(_ICSR, 1 << 25 | 1 << 27)  # PENDSTCLR, PENDSVCLR
    control = server.word(_CCR)
    if control & (_DATA_CACHE | _CODE_CACHE):
        server.set_word(_CCR, control & ~(_DATA_CACHE | _CODE_CACHE))
        server.set_word(_ICIALLU, 0)
    if control & _DATA_CACHE:
        server.set_word(_CSSELR, 0)
        geometry = server.word(_CCSIDR)
        for line in range((geometry >> 13 & 0x1FF) + 1):
            for way in range((geometry >> 3 & 3) + 1):
                server.set_word(_DCCISW, line << 5 | way << 30)
    with suppress(RefusedError):
        server.set_word(_MPU_CTRL, 0)
