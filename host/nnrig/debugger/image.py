"""Links the runner, with one model's kernels, for one place in RAM."""

from dataclasses import dataclass
from pathlib import Path

from nnrig.boards.firmware import LINK_FLAGS, read_firmware
from nnrig.boards.program import Program
from nnrig.boards.symbols import addresses
from nnrig.compiler.export import runtime_files
from nnrig.compiler.footprint import kernel_table
from nnrig.debugger.settings import Region
from nnrig.nnm.reader import kernel_name
from nnrig.ops.custom import user_sources
from nnrig.toolchain.build import ARM_COMPILER, Build, build
from nnrig.toolchain.paths import firmware_dir

STACK_SIZE, CUSTOM_STACK_SIZE = 2048, 4096
"""Custom operators get the stack that they have in a board's firmware."""


@dataclass(frozen=True)
class Image:
    elf: Path
    build_id: str
    region: Region
    content: bytes
    """Of the whole region, with zeros for the stack and the variables."""
    entry: int
    parked: int
    vectors: int
    mailbox: int


def link_runner(kernels: frozenset[int], flags: tuple[str, ...], start: int) -> Image:
    """Every object but the table of kernels is the same for all models and addresses, and comes from the cache."""
    root, names = firmware_dir(), set(map(kernel_name, kernels))
    runtime = runtime_files(names, ("operators",) if user_sources() else ())
    script, stack_size = root / "runner/sections.ld", CUSTOM_STACK_SIZE if user_sources() else STACK_SIZE
    recipe = Build(
        name="runner.elf",
        compiler=ARM_COMPILER,
        sources=[
            *sorted((root / "runner").glob("*.c")),
            root / "agent/current_model.c",
            kernel_table(kernels),
            *sorted(path for path in runtime if path.suffix != ".h"),
            *user_sources(),
        ],
        flags=flags,
        link_flags=[
            f"-Wl,--defsym=RUNNER_START={start:#x},--defsym=STACK_SIZE={stack_size}",
            f"-T{script}",
            "--specs=nano.specs",
            *LINK_FLAGS,
        ],
        include_dirs=[root / "agent", root / "startup", root / "runtime"],
        link_inputs=[script],
    )
    elf = build(recipe)
    at = addresses(elf)
    content = bytearray(at["runner_end"] - start)
    for section in Program(elf).sections:
        content[section.address - start : section.address - start + len(section.data)] = section.data
    code = at["runner_enter"] & ~1, at["runner_parked"] & ~1
    region = Region(start, len(content))
    return Image(elf, read_firmware(elf).build_id, region, bytes(content), *code, at["runner_vectors"], at["mailbox"])
