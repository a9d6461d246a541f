"""Targets that nnrig did not build: a user's firmware, a stock Renode, and those of another package."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from nnrig import InputError, Rig, TargetError
from nnrig.boards.board import builtin_boards, find_board
from nnrig.boards.firmware import build_firmware, read_firmware
from nnrig.sim.monitor import Monitor
from nnrig.sim.script import write_script

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.renode
def test_the_example_application_runs_the_harness(nnrig, tmp_path):
    source = EXAMPLES / "own_firmware/main.c"
    assert nnrig("flash", "-b", "nucleo-f429zi", "--application", source, "--images", "own").returncode == 0
    elf = tmp_path / "own/nucleo-f429zi.elf"

    with Rig("renode:nucleo-f429zi", elf=elf) as rig:
        rig.load(EXAMPLES / "shapes.tflite").verify(samples=1)
        running = rig.board.build_id

    assert running == read_firmware(elf).build_id != build_firmware(find_board("nucleo-f429zi")).build_id


@pytest.mark.long
@pytest.mark.renode
@pytest.mark.parametrize("board", builtin_boards(), ids=lambda board: board.name)
def test_a_boards_script_opens_in_a_stock_renode(tmp_path, board):
    write_script(board, build_firmware(board), tmp_path / "images", "my board; quit")
    other = build_firmware(board, [EXAMPLES / "own_firmware/main.c"]).elf
    with ExitStack() as stack:
        stack.callback((monitor := Monitor(tmp_path)).stop)
        monitor.command("include @images/my_board__quit.resc")
        monitor.command("start")
        with Rig(f"serial:{tmp_path / 'my_board__quit.pty'}") as rig:
            rig.load(EXAMPLES / "shapes.tflite").profile()

        with pytest.raises(TargetError, match="Flash it first"):
            Rig(rig.name, elf=other).load(EXAMPLES / "shapes.tflite").reset_state()


@pytest.mark.parametrize(("name", "options"), [("native", {"elf": "a.elf"}), ("serial:absent", {"gdb": 3333})])
def test_firmware_options_are_refused_where_they_mean_nothing(name, options):
    with pytest.raises(InputError, match="needs a renode:"):
        Rig(name, **options).load(EXAMPLES / "shapes.tflite").reset_state()


def test_the_command_that_attaches_gdb_is_printed(nnrig):
    run = nnrig("verify", "absent.tflite", "-t", "renode:nucleo-f429zi", "--elf", "my app.elf", "--gdb", 3333)

    assert "gdb-multiarch 'my app.elf' -ex 'target remote 127.0.0.1:3333'\n" in run.stderr


def test_a_target_of_another_package_that_does_not_load_is_explained(nnrig, added_targets):
    run = nnrig("verify", "m.tflite", "-t", "broken:x", **added_targets)

    assert (run.returncode, "The target broken (absent:open) did not load" in run.stderr) == (3, True)
