"""A later model is compiled for firmware that is already shipped, and runs on it."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from nnrig.checks.verify.case import Case
from nnrig.checks.verify.reproducer import read_reproducer, save_reproducer
from nnrig.cli.shipped import kept_to
from nnrig.cli.verify import verify
from nnrig.compiler import CompileOptions, export_notes
from nnrig.compiler.export import Reserve, export
from nnrig.compiler.export_notes import Room, read_shipped
from nnrig.compiler.shipped import compile_for, reserved_kernels
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import InputError, UnsupportedError
from nnrig.nnm.reader import kernel_name
from nnrig.rt import Context
from nnrig.samples.made_up import made_up_runs
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.build import ARM_COMPILER, host_compiler
from support.generated.builder import Builder, small_cnn
from support.generated.tflite_micro_answer import tflite_micro_outputs

CPU = DEFAULT_CPU.name
pytestmark = pytest.mark.filterwarnings("ignore:.* differs from the model")
LOADER = r"""
#include <stdio.h>
#include "model.h"
static _Alignas(8) uint8_t later[1 << 16], arena[MODEL_ARENA_SIZE + 8];
int main(void) {
    char text[NN_EXPLANATION_SIZE];
    size_t size = fread(later, 1, sizeof later, stdin);
    if (!model_init_in(arena, MODEL_ARENA_SIZE - 1)) puts(model_init_error());
    if (!model_init_in(arena + 1, MODEL_ARENA_SIZE)) puts(model_init_error());
    NNContext *shared = model_init_in(arena, MODEL_ARENA_SIZE);
    puts(model_init_error() ? "an error is left" : nn_model_explain(later, size, text, sizeof text));
    puts(nn_strerror(nn_context_model_load(shared, size, later)));
    puts(nn_strerror(nn_context_model_load(model_init(), size, later)));
}
"""


def convolutions(channels, side=16):
    builder = Builder(channels)
    wide = builder.conv(builder.input(1, side, side, 2), channels, (3, 3))
    builder.conv(builder.conv(wide, channels, (3, 3)), 2, (1, 1))
    return builder


def shipped(folder, builder, reserve=None, **options):
    export(builder.model(**options).compile(CPU).file, folder, reserve=reserve)
    return read_shipped(folder)


def compiled_for(firmware, builder, **options):
    model = builder.model(**options)
    return compile_for(firmware, lambda each: replace(model, options=each).compile(CPU), model.options).compiled.file


def kernels_of(file):
    return set(map(kernel_name, file.kernels))


def assert_exact(file, builder):
    inputs = builder.sample()
    assert Context(file.blob).run(*inputs)[0].tobytes() == tflite_micro_outputs(builder.tflite(), inputs)[0].tobytes()


@pytest.mark.parametrize("options", [{}, {"optimize": "ram"}, {"optimize": "flash"}, {"fast_ram": 1024}], ids=str)
def test_an_exported_model_compiles_for_its_own_firmware_without_its_options(tmp_path, options, recwarn):
    firmware = shipped(tmp_path, builder := convolutions(16), **options)

    file = compiled_for(firmware, builder)

    assert kernels_of(file) <= firmware.kernels and Room.needed_by(file) | firmware.room == firmware.room
    assert not recwarn.list
    assert_exact(file, builder)


def test_a_later_model_takes_slower_kernels_if_the_firmware_has_only_those(tmp_path):
    firmware = shipped(tmp_path, convolutions(8), Reserve(room=Room(1 << 16)), optimize="flash")
    later = convolutions(32)

    file = compiled_for(firmware, later)

    assert kernels_of(file) <= firmware.kernels and not kernels_of(later.model().compile(CPU).file) <= firmware.kernels
    assert_exact(file, later)


def test_a_later_model_runs_by_rows_to_fit_the_arena(tmp_path):
    later = convolutions(16, 24)
    size = later.model().compile(CPU).file.arena_size * 2 // 3 // 8 * 8
    everything = frozenset(reserved_kernels(["all"], (), CPU, later.model().options))

    file = compiled_for(shipped(tmp_path, convolutions(2, 4), Reserve(everything, Room(size))), later)

    assert file.arena_size <= size
    assert_exact(file, later)


@pytest.mark.slow
def test_verify_runs_the_very_file_that_compile_writes_for_the_firmware(tmp_path, nnrig, monkeypatch):
    def load(*arguments):
        loaded.append((session := real_load(*arguments)).compiled.file.blob)
        return session

    loaded, real_load = [], DeviceTarget.load
    monkeypatch.setattr(DeviceTarget, "load", load)
    (later := tmp_path / "later.tflite").write_bytes(convolutions(16, 24).tflite())
    everything = frozenset(reserved_kernels(["all"], (), "cortex-m7", CompileOptions()))
    first = convolutions(2, 4).model().compile("cortex-m7").file
    export(first, tmp_path / "out", reserve=Reserve(everything, Room(8000)))
    assert convolutions(16, 24).model().compile("cortex-m7").file.arena_size > 8000

    assert nnrig("compile", later, "--firmware", "out").returncode == 0
    verify.__wrapped__(later, samples=1, firmware=tmp_path / "out", reproducers=tmp_path, options=CompileOptions())

    assert loaded == [(tmp_path / "later.nnm").read_bytes()]


def test_a_reproducer_keeps_to_the_firmware_too(tmp_path):
    model = convolutions(32).model()
    firmware = shipped(tmp_path / "out", convolutions(8), Reserve(room=Room(1 << 16)), optimize="flash")
    options, compiled = kept_to(firmware, model)

    path = save_reproducer(Case(replace(model, options=options), made_up_runs(model.graph)), tmp_path)

    assert read_reproducer(path).model.compile("host").file.blob == compiled.file.blob


def test_all_that_is_lacking_is_named_with_its_layer(tmp_path):
    later = Builder()
    first = later.conv(later.input(1, 40, 40, 2), 4, (3, 3))
    model = later.model(later.softmax(later.reshape(first, 1600, 4)), first)
    firmware = shipped(tmp_path, convolutions(4, 4))

    with pytest.raises(UnsupportedError) as refusal:
        compile_for(firmware, lambda each: replace(model, options=each).compile(CPU), model.options)

    assert re.search(r"the kernel softmax\w+, for layer 2 '[^']+' \(SOFTMAX\)", str(refusal.value))
    assert re.search(rf"an arena of [\d,]+ bytes, where the firmware has {firmware.room.arena:,}", str(refusal.value))
    assert "3 tensor handles, where the firmware has 2" in str(refusal.value)


def test_other_shapes_and_scales_are_a_warning(tmp_path):
    firmware = shipped(tmp_path, convolutions(4))

    with pytest.warns(UserWarning, match=r"input 0 has 1x8x8x2 int8, not 1x16x16x2 int8.*output 0 has scale"):
        compiled_for(firmware, convolutions(3, 8))


@pytest.mark.slow
def test_the_alternatives_take_a_model_whose_new_scales_the_fast_kernels_refuse(tmp_path):
    first, later = convolutions(8).model(), convolutions(8).model()
    last = later.graph.nodes[-1].output.quantization
    object.__setattr__(last, "scales", last.scales * 1e-5)
    alternatives = frozenset(reserved_kernels(["alternatives"], [first.graph], CPU, first.options))

    assert not kernels_of(later.compile(CPU).file) <= kernels_of(first.compile(CPU).file)
    assert kernels_of(later.compile(CPU).file) <= alternatives and "softmax_s8" not in alternatives


@pytest.mark.slow
def test_the_firmware_loads_what_it_reserved_for_and_names_what_it_lacks(tmp_path, nnrig):
    def said(model):
        return subprocess.run([tmp_path / "loader"], input=model, capture_output=True, check=True).stdout.decode()

    (tmp_path / "first.tflite").write_bytes(convolutions(2, 4).tflite())
    (tmp_path / "later.tflite").write_bytes(small_cnn().tflite())
    exported = nnrig("export", "first.tflite", "-o", "out", "--reserve-for", "later.tflite")
    (tmp_path / "loader.c").write_text(LOADER)
    sources = [*tmp_path.rglob("*.[cS]"), "-lm", "-o", tmp_path / "loader"]
    subprocess.run([host_compiler(), "-Wall", "-Werror", f"-I{tmp_path}/out/include", *sources], check=True)
    foreign = Builder()
    foreign.layer("LOGISTIC", [foreign.input(1, 8)], (1, 8), 1 / 256, -128)

    assert re.search(r"reserves \d+ more kernels and [\d,]+ more bytes", exported.stdout)
    assert nnrig("compile", "later.tflite", "--firmware", "loader").returncode == 0
    assert said((tmp_path / "later.nnm").read_bytes()).splitlines() == [
        f"model_init_in() needs an arena of {small_cnn().model().compile(CPU).file.arena_size + 8} bytes",
        "model_init_in() needs an arena at a multiple of 8",
        "the model is valid",
        *["success"] * 2,
    ]
    [lacking] = kernels_of(file := foreign.model().compile(CPU).file)
    assert f"the model needs the kernel {lacking}, which is not linked" in said(file.blob)


@pytest.mark.slow
def test_a_stripped_elf_says_what_its_folder_does_and_has_neither_notes_nor_names_in_flash(tmp_path):
    firmware = shipped(tmp_path / "out", convolutions(4), Reserve(frozenset({"softmax_s8"}), Room(9000, 5)))
    sources = [Path(__file__).with_name("user_main.c"), *tmp_path.rglob("*.[cS]"), f"-I{tmp_path}/out/include"]
    flags = [*DEFAULT_CPU.flags, "-Os", "-flto", "-Wl,--gc-sections", "-s", "--specs=rdimon.specs"]
    subprocess.run([ARM_COMPILER, *sources, *flags, "-o", elf := tmp_path / "app.elf"], check=True)
    subprocess.run([ARM_COMPILER.replace("gcc", "objcopy"), "-Obinary", elf, tmp_path / "app.bin"], check=True)

    assert read_shipped(elf) == replace(firmware, path=elf)
    assert (firmware.room, "softmax_s8" in firmware.kernels) == (Room(9000, 5), True)
    assert not re.search(rb"nnrig-export|winograd_s8", (tmp_path / "app.bin").read_bytes())
    with pytest.raises(InputError, match=r"app\.bin is no ELF file"):
        read_shipped(tmp_path / "app.bin")


@pytest.mark.parametrize(
    ("release", "advice"),
    [("0.0.9 (runtime 01234567)", r"Install nnrig 0\.0\.9"), (None, "different commits of one version")],
)
def test_another_release_says_which_one_to_use(tmp_path, monkeypatch, release, advice):
    release = release or export_notes.this_release()[:-9] + "01234567)"
    with monkeypatch.context() as patched:
        patched.setattr(export_notes, "this_release", lambda: release)
        shipped(tmp_path, convolutions(2, 4))

    with pytest.raises(UnsupportedError, match=rf"built with nnrig {re.escape(release)}.*{advice}"):
        read_shipped(tmp_path)


def test_an_export_from_before_the_notes_says_how_to_compile_for_it(tmp_path):
    shipped(tmp_path, convolutions(2, 4))
    for source in tmp_path.rglob("*.c"):
        source.write_bytes(re.sub(rb".*nnrig-export\?.*", b"", source.read_bytes()))

    with pytest.raises(InputError, match="with the nnrig that made the export"):
        read_shipped(tmp_path)


def test_models_of_one_folder_share_their_kernels_and_keep_their_own_arenas(tmp_path):
    export(convolutions(2, 4).model().compile(CPU).file, tmp_path, name="wake", reserve=Reserve(room=Room(800)))
    export(file := small_cnn().model().compile(CPU).file, tmp_path, name="words")

    wake = read_shipped(tmp_path, "wake")

    assert wake.room.arena == 800 and kernels_of(file) <= wake.kernels
    for name in (None, "other"):
        with pytest.raises(InputError, match=r"models wake and words\. Give --replaces"):
            read_shipped(tmp_path, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "-o", "out", "--reserve-kernels", "copy,sofmax_s8"], "the nearest is 'softmax_s8'"),
        (["export", "-o", "out", "--reserve-arena", "9999M"], "An arena has at most"),
        (["compile", "--firmware", "."], "has no nnrig-export.json"),
        (["compile", "--firmware", "/bin/sh"], "does not say which kernels and arena it has"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, nnrig, arguments, message):
    (tmp_path / "m.tflite").write_bytes(convolutions(2, 4).tflite())

    result = nnrig(*arguments, "m.tflite")

    assert result.returncode == 2 and message in " ".join(result.stderr.split())
