"""The runtime as C programs get it: installed, exported into firmware, without a heap, and on threads."""

import io
import os
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import serial
from PIL import Image

import shapes
from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware
from nnrig.cli.extras import embedding
from nnrig.compiler.export import export
from nnrig.cpus import DEFAULT_CPU
from nnrig.rt.library import runtime
from nnrig.sim.renode import start_renode
from nnrig.targets import Model
from nnrig.toolchain.build import ARM_COMPILER, Build, build, host_compiler
from nnrig.toolchain.paths import firmware_dir
from support.generated.builder import small_cnn
from support.symbols import declared_functions, global_symbols

pytestmark = pytest.mark.slow
EXAMPLES = Path(shapes.__file__).parent
RUNTIME = firmware_dir() / "runtime"
STB = Path("/usr/include/stb")


def output_of(*command, **how):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **how)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def labelled_shapes():
    return embedding(labels=EXAMPLES / "shapes.txt").into(
        Model.read(EXAMPLES / "shapes.tflite").compile("cortex-m4").file
    )


@pytest.mark.long
def test_the_examples_build_and_run_against_a_library_that_clang_built_and_cmake_installed(tmp_path):
    prefix, settings = (
        tmp_path / "prefix",
        ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-Werror", "-DCMAKE_BUILD_TYPE=None"],
    )
    for source, folder in ((firmware_dir(), tmp_path / "library"), (EXAMPLES / "c", tmp_path / "examples")):
        output_of("cmake", "-S", source, "-B", folder, *settings, f"-DCMAKE_PREFIX_PATH={prefix}")
        output_of("cmake", "--build", folder, "-j2")
        output_of("cmake", "--install", folder, "--prefix", prefix)
    [plugin] = prefix.rglob("nnrig-opencl.so")
    assert global_symbols(plugin.with_name("libnnrig.so"), ".dynsym") == declared_functions()
    (tmp_path / "shapes.nnm").write_bytes(labelled_shapes().blob)
    picture = shapes.draw(np.array([2]), np.random.default_rng(0))[0, ..., 0]
    Image.fromarray(np.uint8(255 * picture)).resize((48, 48)).save(tmp_path / "picture.jpg")
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(plugin.parent / "pkgconfig"),
        "LD_LIBRARY_PATH": str(plugin.parent),
    }
    flags = output_of("pkg-config", "--cflags", "--libs", "nnrig", env=environment).split()
    output_of(host_compiler(), EXAMPLES / "c/static_tensor.c", *flags, "-o", tmp_path / "by_pkg_config")

    assert output_of(tmp_path / "examples/static_tensor") == "[2 3]: 0 0.5 6 2 0 6\n"
    assert output_of(tmp_path / "by_pkg_config", env=environment) == "[2 3]: 0 0.5 6 2 0 6\n"
    assert output_of(tmp_path / "examples/heap_tensor") == "CPU: [2 2]: 5 14 14 50\n"
    assert output_of(tmp_path / "examples/heap_tensor", plugin.name, env=environment) == "OpenCL: [2 2]: 5 14 14 50\n"
    assert output_of(tmp_path / "examples/classify", "shapes.nnm", "picture.jpg", cwd=tmp_path) == "2 triangle\n"


@pytest.mark.renode
def test_the_bare_metal_example_names_its_picture(tmp_path):
    export(labelled_shapes(), tmp_path)
    board = find_board("nucleo-f429zi")
    firmware = build_firmware(board, [EXAMPLES / "c/bare_metal.c", tmp_path / "model.c"], [tmp_path / "include"])

    with start_renode(board, firmware) as simulator, closing(serial.Serial(simulator.port, timeout=60)) as port:
        port.readline()  # which may have begun before the port was open
        assert port.readline() == b"cross\n"
        assert not simulator.complaints()


@pytest.mark.parametrize(
    ("version", "warned"),
    [
        ("2, 0, 0", ["nn_log", "nn_resize"]),
        ("2, 4, 0", ["nn_resize", "nn_tensor_compare"]),
        ("2, 4, 39", ["nn_tensor_compare"]),
    ],
)
def test_a_target_version_warns_of_what_is_newer_or_deprecated(version, warned):
    names = ["nn_add", "nn_log", "nn_resize", "nn_tensor_compare"]
    source = f"#include <deepview_ops.h>\nint main() {{ {''.join(f'(void){name};' for name in names)} }}"
    command = ["c++", "-xc++", "-fsyntax-only", "-pedantic", f"-I{firmware_dir() / 'include'}", "-"]

    result = subprocess.run(
        [*command, f"-DNN_TARGET_VERSION=NN_VERSION_ENCODE({version})"],
        input=source,
        capture_output=True,
        text=True,
        check=True,
    )

    warnings = " ".join(line for line in result.stderr.splitlines() if "warning" in line)
    assert [name for name in names if f"{name}(" in warnings] == warned


def test_two_contexts_on_two_threads_share_nothing(tmp_path):
    file = small_cnn().model().compile("host").file
    export(file, tmp_path)
    exported = [path.relative_to(tmp_path / "runtime") for path in (tmp_path / "runtime").rglob("*.c")]
    originals = [RUNTIME / path.with_name(path.name.removeprefix("nn_")) for path in exported]
    sources = [tmp_path / "runtime/nn_kernel_table.c" if path.name == "kernel_table.c" else path for path in originals]
    sources += [*RUNTIME.glob("hosted/*.c"), Path(__file__).with_name("two_threads.c")]
    program = build(
        Build(
            "threads",
            host_compiler(),
            sources,
            ["-O0", "-DNN_HOSTED", "-fsanitize=thread"],
            ["-pthread", "-lm", "-ldl"],
        )
    )

    # GCC 12's ThreadSanitizer cannot start under the wide address randomisation of newer kernels.
    plain = subprocess.run(["setarch", "-R", "true"], capture_output=True, check=False).returncode
    result = subprocess.run(
        [*(() if plain else ("setarch", "-R")), program], input=file.blob, capture_output=True, check=False
    )

    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_build_without_a_heap_decodes_in_the_workspace_that_it_is_given(format):
    names = "access base context crc32 engine model run shared_arena spent_inputs tensor validate"
    sources = [RUNTIME / f"{name}.c" for name in names.split()]
    sources += [*RUNTIME.glob("tensors/*.c"), *RUNTIME.glob("image/*.c"), Path(__file__).with_name("no_heap.c")]
    flags = ["-O0", "-DNN_IMAGE_STB", f"-isystem{STB}", "-fsanitize=address", "--param=asan-globals=0"]
    program = build(Build("no_heap", host_compiler(), sources, flags, ["-Wl,--gc-sections", "-lm"]))
    ramp, file, (_, lib) = np.uint8(np.indices((11, 14, 3)).sum(0) * 9), io.BytesIO(), runtime()
    Image.fromarray(ramp).save(file, format)

    def run(data, size):
        return subprocess.run([program, str(size)], input=data, capture_output=True, check=False)

    pixels = np.frombuffer(run(file.getvalue(), 40_000).stdout, np.uint8).reshape(ramp.shape)
    np.testing.assert_allclose(pixels, np.asarray(Image.open(file), float), 0, 3 * (format == "JPEG"))
    assert run(file.getvalue(), 600).returncode == lib.NN_ERROR_OUT_OF_MEMORY
    assert run(file.getvalue()[:60], 40_000).returncode == lib.NN_ERROR_INVALID_PARAMETER


def test_the_decoder_for_a_cortex_m_needs_no_heap(tmp_path):
    flags = [*DEFAULT_CPU.flags, "-DNN_IMAGE_STB", f"-isystem{STB}", f"-I{firmware_dir() / 'include'}"]
    output_of(ARM_COMPILER, *flags, "-c", RUNTIME / "image/decoder_stb.c", "-o", tmp_path / "decoder.o")

    needed = set(output_of("arm-none-eabi-nm", "-u", tmp_path / "decoder.o").split())

    assert "nn_image_workspace" in needed and not needed & {"malloc", "realloc", "free"}
