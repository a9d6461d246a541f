"""Virtual time on a core that can start two instructions in a cycle."""

import pytest

import nnrig
from nnrig.boards.board import find_board
from nnrig.checks.profile.estimate import estimate
from nnrig.compiler.export import export
from nnrig.cpus import cpu_named
from simulate import FIRMWARE, link
from support.generated.builder import Builder


@pytest.mark.renode
def test_a_model_with_fewer_cycles_than_instructions_takes_its_estimate_and_hurries_nothing_else(tmp_path):
    builder, board = Builder(), find_board("nucleo-h743zi")
    builder.conv(builder.conv(builder.input(1, 12, 12, 128), 128, (1, 1)), 32, (1, 1))
    compiled = builder.model().compile(board.settings.cpu)
    sources = [tmp_path / path for path in export(compiled.file, tmp_path) if path.endswith((".c", ".S"))]
    flags = [*cpu_named(board.settings.cpu).flags, "-O2", f"-I{tmp_path}", f"-I{tmp_path / 'include'}"]
    elf = link(tmp_path / "paced.elf", [FIRMWARE / "paced.c", *sources], *flags, flash=0x08000000)
    total = estimate(compiled, board).total

    with nnrig.Simulation(elf, board.name, []) as simulation:
        simulation.run_for(0.02)

        assert total.cycles < 0.95 * total.instructions
        assert simulation.read("model_cycles") == pytest.approx(total.cycles, rel=0.01)
        assert simulation.read("loop_cycles") == pytest.approx(2 * 100_000, rel=0.01)
