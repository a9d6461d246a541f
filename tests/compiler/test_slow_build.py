"""A build that loses its fast kernels says so, and still passes -Werror."""

import subprocess
from pathlib import Path

import pytest

from nnrig.compiler.export import export
from nnrig.cpus import cpu_named
from nnrig.toolchain.build import ARM_COMPILER
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder, model_of

pytestmark = pytest.mark.slow
M4, M3 = (" ".join(cpu_named(cpu).flags) for cpu in ("cortex-m4", "cortex-m3"))
NO_FPU = "-mcpu=cortex-m4 -mthumb -mfloat-abi=soft"
GCC, CLANG = ARM_COMPILER, "clang --target=arm-none-eabi -ffreestanding"


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    root, integers, floats = tmp_path_factory.mktemp("exports"), Builder(), OnnxBuilder()
    integers.dense(integers.input(1, 9), 3)
    floats.MatMul(floats.input(8, 16), [[0.5] * 16] * 16)
    export(integers.model().compile("cortex-m4").file, root / "int8")
    export(integers.model().compile("cortex-m3").file, root / "int8 for an M3")
    export(model_of(floats.proto()).compile("cortex-m4").file, root / "float")
    return root


@pytest.mark.parametrize(
    ("folder", "command", "said"),
    [
        ("int8", f"{GCC} -O2 {M4}", None),
        ("int8", f"{CLANG} -Os {M4}", None),
        ("int8", f"{GCC} -O2 {NO_FPU}", None),
        ("int8", "gcc", None),
        ("int8 for an M3", f"{GCC} -O2 {M3}", None),
        ("int8", f"{GCC} -O2 {M3}", "this build has none"),
        ("int8", f"{CLANG} -O2 {M3}", "this build has none"),
        ("int8", f"{GCC} -O2 -w", "this build has none"),
        ("int8", f"{GCC} -O2 {M3} -DNN_PORTABLE", None),
        ("int8", f"{GCC} -O0 {M4}", "not optimised"),
        ("int8", f"{GCC} -O0 {M4} -DNN_ALLOW_SLOW_BUILD", None),
        ("int8", f"{CLANG} -O2 {M4} -fgnuc-version=0", "need GCC, clang or armclang"),
        ("float", f"{GCC} -O2 {M4}", None),
        ("float", f"{GCC} -O2 {NO_FPU}", "without the FPU"),
    ],
)
def test_only_a_slow_build_is_told_why(exports, folder, command, said):
    header = exports / folder / "runtime/kernels/arch/dsp/slow_build.h"
    strict = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-include", header, "-xc", "-"]

    result = subprocess.run([*command.split(), *strict], input="int i;", capture_output=True, text=True, check=True)

    assert said in result.stderr if said else not result.stderr


def test_the_linker_asks_for_the_assembly_files(exports, tmp_path):
    folder = exports / "int8"
    sources = [Path(__file__).with_name("user_main.c"), *folder.rglob("*.c")]
    flags = [*M4.split(), f"-I{folder / 'include'}", "-ffunction-sections", "-Wl,--gc-sections", "--specs=rdimon.specs"]

    result = subprocess.run([GCC, *flags, *sources, "-o", tmp_path / "a"], capture_output=True, text=True, check=False)

    assert "undefined reference to `nn_build_the_S_files_with_the_C_flags_or_define_NN_PORTABLE" in result.stderr
    assert result.stderr.count("note: '#pragma message: nnrig: slow build") == 1
