"""The CPUs that nnrig compiles for. Each is one record, and nothing else names a core."""

from dataclasses import dataclass
from typing import Literal

from nnrig.errors import InputError

Feature = Literal["vectors", "dual_issue", "dwt_lock", "v7_mpu", "v8_mpu", "cycle_model", "plain_c"]
"""
vectors: a PC's vector instructions, and memory to spare.
dual_issue: it can start two instructions in one cycle, and the kernels are ordered for that.
dwt_lock: its cycle counter must be unlocked.
v7_mpu, v8_mpu: it has one of the two MPUs that `firmware/startup` programs, so a board with it can run the agent.
cycle_model: `sim/emulator` knows its timing.
plain_c: it has no DSP extension, so it runs the kernels' portable twins.
"""


@dataclass(frozen=True)
class Cpu:
    name: str
    number: int
    """In a `.nnm` file and in the agent's greeting. Never reused."""
    flags: tuple[str, ...] = ()
    """For the Arm compiler. The runtime chooses its assembly by the feature macros that these define."""
    features: tuple[Feature, ...] = ()
    kernels: frozenset[str] | None = None
    """For firmware that is already shipped: the kernels that it links, by name."""

    @property
    def firmware_flags(self) -> list[str]:
        features = [f"-DCPU_HAS_{each.upper()}" for each in self.features]
        tuning = f"-DNN_DUAL_ISSUE={int('dual_issue' in self.features)}"
        return [*self.flags, f"-DCPU_NUMBER={self.number}", *features, tuning]


def _arm(core: str, fpu: str | None = None) -> tuple[str, ...]:
    return (f"-mcpu={core}", "-mthumb", *(("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)))


CPUS = (
    HOST := Cpu("host", 0, features=("vectors",)),
    DEFAULT_CPU := Cpu("cortex-m4", 1, _arm("cortex-m4", "fpv4-sp-d16"), ("v7_mpu", "cycle_model")),
    Cpu(
        "cortex-m7",
        2,
        _arm("cortex-m7", "fpv5-d16"),
        ("v7_mpu", "dual_issue", "dwt_lock", "cycle_model"),
    ),
    Cpu("cortex-m33", 3, _arm("cortex-m33", "fpv5-sp-d16"), ("v8_mpu",)),
    # Helium is optional on these two and no kernel uses it, so the compiler must not vectorise for it.
    Cpu("cortex-m55", 4, _arm("cortex-m55+nomve", "fpv5-d16")),
    Cpu(
        "cortex-m85",
        5,
        # GCC 12.2 does not know this core by name.
        ("-march=armv8.1-m.main+dsp+fp.dp", "-mtune=cortex-m7", "-mthumb", "-mfloat-abi=hard"),
        ("dual_issue",),
    ),
    Cpu("cortex-m3", 6, _arm("cortex-m3"), ("plain_c",)),
    Cpu("cortex-m0plus", 7, _arm("cortex-m0plus"), ("plain_c",)),
)

_CORES = (
    ("cortex-m0", 0xC20, "cortex-m0plus"),
    ("cortex-m0+", 0xC60, "cortex-m0plus"),
    ("cortex-m23", 0xD20, "cortex-m0plus"),
    ("cortex-m3", 0xC23, "cortex-m3"),
    ("cortex-m4", 0xC24, "cortex-m4"),
    ("cortex-m7", 0xC27, "cortex-m7"),
    ("cortex-m33", 0xD21, "cortex-m33"),
    ("cortex-m55", 0xD22, "cortex-m55"),
    ("cortex-m85", 0xD23, "cortex-m85"),
)
"""What a debugger may find: Arm's name for it, its part number, and the CPU whose code it runs."""


def cpu_named(name: str) -> Cpu:
    for cpu in CPUS:
        if cpu.name == name:
            return cpu
    raise InputError(f"There is no CPU '{name}'. Use {', '.join(microcontrollers())}.")


def cpu_with_part(part: int) -> Cpu | None:
    """The one whose code runs on the core with this part number in its CPUID register."""
    return next((cpu_named(cpu) for _, number, cpu in _CORES if number == part), None)


def cpu_of_model(model: str) -> Cpu | None:
    """Likewise by the core's name in a simulator, where an `f` at the end means that it has an FPU."""
    return next((cpu_named(cpu) for name, _, cpu in _CORES if name == model.removesuffix("f")), None)


def cpu_numbered(number: int) -> Cpu | None:
    return next((cpu for cpu in CPUS if cpu.number == number), None)


def microcontrollers(feature: Feature | None = None) -> tuple[str, ...]:
    """The names of all, or of those with this feature."""
    return tuple(cpu.name for cpu in CPUS if cpu is not HOST and feature in (None, *cpu.features))
