"""A bare program for the emulator, from bodies of functions in assembly."""

from nnrig.emulator.core import link_flags
from nnrig.toolchain.build import ARM_COMPILER, Build, build


def assemble(folder, cpu, bodies):
    source = folder / "snippets.s"
    functions = (
        f".balign 16; .type {n}, %function; {n}: {code}; bx lr; .size {n}, . - {n}\n" for n, code in bodies.items()
    )
    source.write_text(".syntax unified; .thumb\n" + "".join(functions))
    return build(Build("snippets.elf", ARM_COMPILER, [source], cpu.flags, link_flags()))
