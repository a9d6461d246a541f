import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from nnrig.compiler.export import export
from nnrig.cpus import DEFAULT_CPU, cpu_named
from nnrig.errors import InputError
from nnrig.targets import Model
from nnrig.toolchain.build import ARM_COMPILER, host_compiler
from support.generated.builder import Builder, small_cnn
from support.generated.onnx_models import OnnxBuilder, model_of
from support.generated.tflite_micro_answer import tflite_micro_outputs


def link(folder, compiler, *flags):
    sources = [Path(__file__).with_name("user_main.c"), *folder.rglob("*.[cS]")]
    strict = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{folder / 'include'}"]
    subprocess.run([compiler, *strict, *sources, *flags, "-o", folder.parent / "program"], check=True)
    return folder.parent / "program"


def one_dense_layer(cpu="cortex-m4"):
    builder = Builder()
    builder.dense(builder.input(1, 9), 3)
    return builder.model().compile(cpu).file


@pytest.mark.slow
@pytest.mark.parametrize("optimize", ["speed", "flash"])
def test_an_export_builds_on_its_own_and_equals_tflite_micro(tmp_path, optimize):
    builder = small_cnn()
    hostile = replace(builder.model().graph, name='*/ "??/\n#error \\')
    export(Model(hostile, builder.model(optimize=optimize).options).compile("cortex-m4").file, tmp_path / "out")
    inputs = builder.sample()

    program = link(tmp_path / "out", host_compiler())
    printed = subprocess.run([program], input=inputs[0].tobytes(), capture_output=True, check=True).stdout

    assert printed == tflite_micro_outputs(builder.tflite(), inputs)[0].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(("cpu", "level"), [("cortex-m4", "-O0"), ("cortex-m7", "-Os")])
def test_an_export_links_for_its_cpu(tmp_path, cpu, level):
    export(small_cnn().model().compile(cpu).file, tmp_path / "out")

    program = link(tmp_path / "out", ARM_COMPILER, *cpu_named(cpu).flags, level, "--specs=rdimon.specs")

    assert b"nn_conv_panel_s8_packed" in program.read_bytes()


@pytest.mark.parametrize(
    ("cpus", "flags", "expected"),
    [
        (["cortex-m4"], [], "0"),
        (["cortex-m7"], [], "1"),
        (["cortex-m7", "cortex-m4"], [], "1"),
        (["cortex-m7"], ["-DNN_DUAL_ISSUE=0"], "0"),
    ],
)
def test_an_export_tells_its_kernels_whether_the_cpu_issues_two_instructions(tmp_path, cpus, flags, expected):
    for index, cpu in enumerate(cpus):
        export(one_dense_layer(cpu), tmp_path, name=f"model{index}")
    (source,) = tmp_path.rglob("*dense_s8*.S")

    macros = subprocess.run([host_compiler(), "-E", "-dM", *flags, source], capture_output=True, text=True, check=True)

    assert f"#define NN_DUAL_ISSUE {expected}\n" in macros.stdout


def test_no_two_sources_of_an_export_make_objects_of_one_name(tmp_path):
    paths = export(small_cnn().model().compile("cortex-m4").file, tmp_path, full_api=True)

    stems = [Path(path).stem for path in paths if path.endswith((".c", ".S"))]
    assert len(set(stems)) == len(stems)
    assert [stem for stem in stems if not stem.startswith("nn_")] == ["model"]


def test_an_export_replaces_an_earlier_one_and_nothing_else(tmp_path):
    export(small_cnn().model().compile("cortex-m4").file, tmp_path)
    (tmp_path / "mine.c").write_text("mine")

    export(one_dense_layer(), tmp_path)

    assert [path.name for path in tmp_path.glob("runtime/kernels/*/*_s8.c")] == ["nn_dense_s8.c"]
    assert (tmp_path / "mine.c").read_text() == "mine"


def test_an_export_refuses_to_overwrite_the_users_file(tmp_path):
    (tmp_path / "model.c").write_text("mine")

    with pytest.raises(InputError, match=r"model\.c exists and is no part of an export"):
        export(one_dense_layer(), tmp_path)

    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.c", "mine")]


def test_two_named_models_share_a_runtime_and_an_arena_in_a_cmake_and_cpp_project(tmp_path, nnrig):
    first, second = small_cnn(), Builder()
    second.dense(second.input(1, 9), 3)
    for name, builder in (("wake", first), ("gesture", second), ("wake", first)):
        (tmp_path / "source.tflite").write_bytes(builder.tflite())
        assert nnrig("export", "source.tflite", "-o", "models", "--name", name, "--self-test").returncode == 0
    (tmp_path / "main.cpp").write_text(
        """
        #include <algorithm>
        #include "gesture.h"
        #include "wake.h"
        alignas(NN_ALIGNMENT) static unsigned char arena[std::max(WAKE_ARENA_SIZE, GESTURE_ARENA_SIZE)];
        int main() {
            if (wake_init_in(arena, WAKE_ARENA_SIZE - 1) || wake_init_in(arena + 4, WAKE_ARENA_SIZE)) return 9;
            NNContext *wake = wake_init_in(arena, sizeof arena), *gesture = gesture_init_in(arena, sizeof arena);
            return wake_self_test(wake) || gesture_self_test(gesture) || wake_self_test(wake) ||
                   wake_self_test(wake_init());
        }"""
    )
    project = "cmake_minimum_required(VERSION 3.16)\nproject(user CXX)\nadd_subdirectory(models)\n"
    (tmp_path / "CMakeLists.txt").write_text(
        f"{project}add_executable(user main.cpp)\ntarget_link_libraries(user nnrig_models)"
    )

    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"], ["build/user"]):
        subprocess.run(command, cwd=tmp_path, check=True)


def test_a_model_whose_source_was_deleted_leaves_the_folder(tmp_path):
    export(small_cnn().model().compile("cortex-m4").file, tmp_path, name="old")
    (tmp_path / "old.c").unlink()

    export(one_dense_layer(), tmp_path, name="new")

    assert (
        not (tmp_path / "include/old.h").exists()
        and not (tmp_path / "runtime/kernels/int8/nn_conv_panel_s8.c").exists()
    )


@pytest.mark.parametrize("name", ["2fast", "a-b", "../up", "math", "nn_model", "Wake", ""])
def test_a_name_that_would_not_build_is_refused(tmp_path, name):
    export(one_dense_layer(), tmp_path, name="wake")

    with pytest.raises(InputError, match="name"):
        export(one_dense_layer(), tmp_path, name=name)


@pytest.mark.slow
def test_firmware_has_its_memory_in_the_named_sections_and_only_the_code_that_it_calls(tmp_path):
    file = small_cnn().model().compile("cortex-m4").file
    export(file, tmp_path / "out", full_api=True)
    sections = [
        f'-DMODEL_{part}_SECTION=".{name}"' for part, name in [("ARENA", "ccm"), ("WEIGHTS", "qspi"), ("CACHE", "dtcm")]
    ]
    flags = [*DEFAULT_CPU.flags, "-ffunction-sections", "-fdata-sections", "-DMODEL_CACHE_SIZE=512", *sections]
    entry = ["-nostartfiles", "-Wl,--gc-sections,-e,model_init,-u,nn_context_run,-u,nn_relu", "-lm"]

    with link(tmp_path / "out", ARM_COMPILER, *flags, *entry).open("rb") as program:
        elf = ELFFile(program)
        sizes = {section.name: section.data_size for section in elf.iter_sections()}
        symbols = {symbol.name for symbol in elf.get_section_by_name(".symtab").iter_symbols()}

    assert (sizes[".qspi"], sizes[".dtcm"]) == (len(file.blob), 512) and 0 < sizes[".ccm"] - file.memory_size < 64
    assert "nn_relu" in symbols
    assert not symbols & {"malloc", "_malloc_r", "nn_conv", "nn_kernel_conv_f32", "nn_model_label", "nn_tensor_fill"}


@pytest.mark.slow
def test_an_export_keeps_the_fast_part_of_its_arena_in_the_section_of_its_cache(tmp_path):
    builder = small_cnn()
    file, inputs = builder.model(fast_ram=2048).compile("cortex-m7").file, builder.sample()
    export(file, tmp_path / "out")
    macros = ['-DMODEL_ARENA_SECTION=".sram"', '-DMODEL_CACHE_SECTION=".dtcm"', "-DMODEL_CACHE_SIZE=512"]

    program = link(tmp_path / "out", host_compiler(), *macros)
    printed = subprocess.run([program], input=inputs[0].tobytes(), capture_output=True, check=True).stdout

    assert printed == tflite_micro_outputs(builder.tflite(), inputs)[0].tobytes()
    with program.open("rb") as stream:
        sizes = {section.name: section.data_size for section in ELFFile(stream).iter_sections()}
    assert sizes[".dtcm"] == 2048 + 512 and sizes[".sram"] < file.arena_size - 1024


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("portable", ["ON", "OFF"])
def test_clang_builds_an_export_for_a_cortex_m_with_and_without_assembly(tmp_path, portable):
    export(small_cnn().model().compile("cortex-m4").file, tmp_path)
    listed = subprocess.run(
        [ARM_COMPILER, "-M", "-xc", "-"], input="#include <string.h>", capture_output=True, text=True, check=True
    )
    newlib = next(Path(path).parent for path in listed.stdout.split() if path.endswith("/newlib.h"))
    flags = f"--target=arm-none-eabi {' '.join(DEFAULT_CPU.flags)} -isystem {newlib} -O1 -Wall -Wextra -Werror"
    settings = ["SYSTEM_NAME=Generic", "C_COMPILER=clang", f"C_FLAGS={flags}", "TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]

    subprocess.run(
        ["cmake", "-B", "b", f"-DNNRIG_PORTABLE={portable}", *(f"-DCMAKE_{s}" for s in settings)],
        cwd=tmp_path,
        check=True,
    )
    subprocess.run(["cmake", "--build", "b"], cwd=tmp_path, check=True)

    assert (b"nn_conv_panel_s8_asm.S" in (tmp_path / "b/libnnrig_models.a").read_bytes()) == (portable == "OFF")


@pytest.mark.slow
def test_the_manuals_function_classifies_with_float_and_with_quantised_inputs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/c-library.md").read_text(encoding="utf-8")
    quantised, real = Builder(), OnnxBuilder()
    quantised.layer("RELU", [quantised.input(1, 3, scale=0.1, zero_point=0)], (1, 3), 0.1, 0)
    real.Relu(real.input(1, 3))
    export(quantised.model().compile("cortex-m4").file, tmp_path)
    export(model_of(real.proto()).compile("cortex-m4").file, tmp_path, name="real")
    (tmp_path / "main.c").write_text(
        re.search(r"```c\n(.*?)```", page, re.S)[1]
        + """
        #include "real.h"
        int main(void) {
            int a, b;
            if (classify(model_init(), (float[]){-1, 0, 1}, 3, &a)) return 99;
            return classify(real_init(), (float[]){0, 1, -1}, 3, &b) ? 98 : 10 * a + b;
        }"""
    )

    subprocess.run([host_compiler(), "-Iinclude", *tmp_path.rglob("*.[cS]"), "-lm"], cwd=tmp_path, check=True)

    assert subprocess.run([tmp_path / "a.out"], check=False).returncode == 21
