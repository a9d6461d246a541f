import subprocess

import pytest

from nnrig.boards.program import Program
from nnrig.boards.variables import find_symbol, value_of
from simulate import link

SOURCE = """
typedef struct { signed char x; double y; } Point;
volatile short level = -5;
float scores[2][2] = {{0.75f, 1}, {2, 3}};
Point points[2] = {{-1, 0.5}, {2, 4}};
enum { OFF, ON } mode = ON;
int main(void) { static volatile unsigned count = 4000000000u;
return level + scores[1][level] + points[mode].x + count; }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_variable_is_read_by_its_declared_type(compiler, tmp_path):
    (source := tmp_path / "main.c").write_text(SOURCE)
    if compiler == "clang":
        target = ["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-fshort-enums", "-gdwarf-5"]
        subprocess.run(["clang", *target, "-c", source, "-o", source := tmp_path / "main.o"], check=True)
    program = Program(link(tmp_path / "main.elf", [source], "-Wl,-z,noexecstack"))

    def read(name):
        symbol = find_symbol(program, name, is_function=False)
        return value_of(program, symbol, program.read(symbol.address, symbol.size))

    assert read("level") == -5 and read("mode") == 1 and read("count") == 4_000_000_000
    assert read("scores") == [[0.75, 1], [2, 3]]
    assert read("points") == [{"x": -1, "y": 0.5}, {"x": 2, "y": 4}]
