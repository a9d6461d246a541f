"""The Cortex-M builds of the runtime under QEMU, as a Device. Like silicon, QEMU faults on unaligned LDRD and LDM."""

import re
from pathlib import Path

from nnrig.boards.symbols import locate
from nnrig.cpus import cpu_named
from nnrig.device import DeviceInfo
from nnrig.toolchain.build import ARM_COMPILER, Build, build
from nnrig.toolchain.paths import firmware_dir, runtime_sources
from support.sanitized import DRIVER, PipedDevice

MACHINES = {"mps2-an386": "cortex-m4", "mps2-an500": "cortex-m7"}
"""Every random layer runs on these."""
FURTHER_CORES = {
    "cortex-m55": ("mps3-an547", 0x2100_0000),
    "cortex-m85": ("mps3-an547", 0x2100_0000),  # QEMU 7.2 has no M85, and its M55 has the same instructions.
    "cortex-m3": ("mps2-an385", 0),
    "cortex-m0plus": ("microbit", 0x2000_0000),  # Likewise an M0, which also faults on every unaligned access.
}
"""The machine that runs each, and where its RAM starts."""
RAM_SIZE = 4 << 20
UNALIGNED = 1 << 24
"""In the CFSR."""


class QemuDevice(PipedDevice):
    """The machine has 4 MB for the code, the model and the arena, and no monitor, display or network."""

    def __init__(self, name, runtime=None):
        """`name` is one of MACHINES or of FURTHER_CORES."""
        cpu = MACHINES.get(name, name)
        machine, ram = FURTHER_CORES.get(name, (name, 0))
        sources = [Path(__file__).with_name("startup.c"), DRIVER, *(runtime or runtime_sources())]
        places = f"-Wl,-e0,--section-start=.vectors=0,-Ttext-segment={ram + 0x8000:#x}"
        link = ("-nostartfiles", "--specs=rdimon.specs", places, f"-Wl,--defsym=end_of_ram={ram + RAM_SIZE}", "-lm")
        recipe = Build(
            "driver.elf", ARM_COMPILER, sources, cpu_named(cpu).firmware_flags, link, [firmware_dir() / "runtime"]
        )
        self.elf = build(recipe)
        bare = ("-nodefaults", "-display", "none", "-semihosting-config", "enable=on,target=native")
        more_ram = ("-global", f"nrf51-soc.sram-size={RAM_SIZE}") if machine == "microbit" else ()
        command = ["qemu-system-arm", "-machine", machine, *bare, *more_ram, "-kernel", self.elf]
        super().__init__(DeviceInfo(machine, cpu, "instructions"), command)

    def _explain(self, report):
        if not (fault := re.search(r"fault at (\w+), CFSR (\w+)", report)):
            return report
        cause = "an unaligned access" if int(fault[2], 16) & UNALIGNED else f"CFSR {fault[2]}"
        return f"{cause} in {locate(self.elf, int(fault[1], 16))}"
