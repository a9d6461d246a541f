import json

import pytest

from nnrig.boards.board import builtin_boards
from nnrig.checks.fit import capacity, fit_on
from nnrig.errors import UnsupportedError
from support.generated.builder import Builder, small_cnn


def check(nnrig, tmp_path, builder, *arguments):
    (tmp_path / "m.tflite").write_bytes(builder.tflite())
    return nnrig("check", "m.tflite", *arguments)


def image_of(size):
    b = Builder()
    b.reshape(b.input(1, size), size, 1)
    return b


def test_every_obstacle_is_listed_with_its_layers_and_what_to_do(nnrig, tmp_path):
    b = Builder()
    x = b.input(1, 4)
    for name in ("RFFT2D", "FlexErf", "WHILE", "FLOOR", *["MyOwnOp"] * 5):
        x = b.layer(name, [x], x.shape, 1.0, 0)
    b.add(x, x, "TANH")

    text, report = check(nnrig, tmp_path, b), json.loads(check(nnrig, tmp_path, b, "--json").stdout)

    assert (text.returncode, report["supported"]) == (1, False)
    assert {each["what"]: len(each["layers"]) for each in report["obstacles"]} == {
        "operator RFFT2D": 1,
        "operator CUSTOM:FlexErf": 1,
        "operator WHILE": 1,
        "FLOOR on int8": 1,
        "operator CUSTOM:MyOwnOp": 5,
        "ADD with the fused activation TANH": 1,
    }
    for each in report["obstacles"]:
        assert each["advice"] and all(part in text.stdout for part in (each["what"], each["advice"], each["layers"][0]))


def test_a_supported_model_gets_its_sizes_and_a_bad_request_status_2(nnrig, tmp_path):
    result = check(nnrig, tmp_path, small_cnn(), "--json")
    compiled = json.loads(nnrig("compile", "m.tflite", "--json").stdout)

    assert result.returncode == 0
    assert all(json.loads(result.stdout)[size] == compiled[size] for size in ("file_bytes", "memory_bytes"))
    assert nnrig("check", "m.tflite", "--board", "uno").returncode == nnrig("check", "absent.tflite").returncode == 2


@pytest.mark.slow
def test_a_model_that_fits_one_board_of_two_says_by_how_much(nnrig, tmp_path):
    boards = ("--board", "nucleo-f429zi", "--board", "nucleo-h743zi")
    text = check(nnrig, tmp_path, image_of(300_000), *boards)
    small, large = json.loads(nnrig("check", "m.tflite", *boards, "--json").stdout)["boards"]

    assert (text.returncode, small["fits"], large["fits"]) == (1, False, True)
    assert f"{-small['ram']['spare']:,} too few" in text.stdout
    assert f"{large['ram']['spare']:,} to spare" in text.stdout


@pytest.mark.long
@pytest.mark.renode
@pytest.mark.parametrize("board", builtin_boards(), ids=lambda board: board.name)
def test_the_board_itself_agrees_on_the_largest_model_that_fits(targets, board):
    target, ram = targets(f"renode:{board.name}"), capacity(board)[0]
    size = (ram - fit_on(image_of(8).model(), board).ram.needed + 8) // 8 * 8
    largest, larger = image_of(size).model(), image_of(size + 8).model()

    assert (fit_on(largest, board).fits, fit_on(larger, board).fits) == (True, False)
    target.load(largest)
    with pytest.raises(UnsupportedError, match=f"has {ram:,} free"):
        target.load(larger)
