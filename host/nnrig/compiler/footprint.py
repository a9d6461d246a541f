"""What a compiled model costs a firmware in all."""

from functools import cache
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from nnrig.cpus import DEFAULT_CPU, cpu_named
from nnrig.files.access import write_file
from nnrig.nnm.reader import ModelFile, kernel_name
from nnrig.toolchain.build import ARM_COMPILER, Build, build, digest
from nnrig.toolchain.paths import cache_dir, firmware_dir, runtime_sources

STACK_RESERVE = 1024
"""For the stack of a load or a run, and the context object. A test holds the runtime to it."""
_CALLER_RESERVE = 768
"""For `model_init`, start-up code and the few lines that call the runtime."""
_USUAL_CALLS = (
    *(f"nn_context_{name}" for name in ("init", "model_load", "model", "tensor_index", "run")),
    *(f"nn_model_{name}" for name in ("inputs", "outputs")),
    *(f"nn_tensor_{name}" for name in ("mapro", "mapwo", "unmap", "size")),
)


def ram_size(file: ModelFile) -> int:
    return file.memory_size + STACK_RESERVE


def flash_size(file: ModelFile) -> int:
    """The model, and the code that the Arm compiler links for it at -O2."""
    return len(file.blob) + code_size(file.kernels, file.cpu)


def kernel_table(kernels: frozenset[int]) -> Path:
    """A C source that links these kernels and no others, in place of the runtime's own table."""
    symbols = {number: f"nn_kernel_{kernel_name(number)}" for number in sorted(kernels)}
    entries = "".join(f", [{number}] = &{symbol}" for number, symbol in symbols.items())
    lines = [
        '#include "kernel.h"',
        *(f"extern const NNKernel {symbol};" for symbol in symbols.values()),
        f"const NNKernel *const nn_kernel_table[] = {{NULL{entries}}};",
        "const uint32_t nn_kernel_table_size = sizeof nn_kernel_table / sizeof *nn_kernel_table;",
    ]
    if not (path := cache_dir() / "tables" / f"table_{digest(lines)}.c").exists():
        write_file(path, "\n".join(lines).encode())
    return path


@cache
def code_size(kernels: frozenset[int], cpu: str) -> int:
    flags = (cpu_named(cpu) if cpu_named(cpu).flags else DEFAULT_CPU).firmware_flags
    roots = [f"-Wl,--undefined={name}" for name in _USUAL_CALLS]
    link_flags = ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections,--entry=nn_context_run", *roots, "-lm"]
    sources = [kernel_table(kernels), *(path for path in runtime_sources() if path.name != "kernel_table.c")]
    program = build(Build("size.elf", ARM_COMPILER, sources, flags, link_flags, [firmware_dir() / "runtime"]))
    with program.open("rb") as file:
        stored = [s for s in ELFFile(file).iter_sections("SHT_PROGBITS") if s["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        return _CALLER_RESERVE + sum(int(section["sh_size"]) for section in stored)
