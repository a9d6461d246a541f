"""The packages, as far as they can be tested without their ecosystems' tools. `make help` lists the rest."""

import json
import re
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from nnrig.checks.self_test import known_answer
from nnrig.checks.verify import verify
from nnrig.compiler.export import export
from nnrig.compiler.export_folder import MANIFEST
from nnrig.cpus import cpu_named
from nnrig.errors import InputError
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.build import ARM_COMPILER, Build, build, host_compiler
from support.generated.builder import Builder
from support.generated.tflite_micro_answer import tflite_micro_outputs
from support.qemu import QemuDevice

SERIAL = """
#include <iostream>
struct {
    void begin(int) {}
    explicit operator bool() { return true; }
    template <class T> void print(T value) { std::cout << value; }
    template <class T> void println(T value) { std::cout << value << "\\n"; }
} Serial;
#include "RunModels.ino"
int main() { setup(), loop(); }
"""


def dense(outputs):
    builder = Builder()
    builder.dense(builder.input(1, 9), outputs)
    return builder


MODELS = {"gesture": dense(7), "wake": dense(3)}
FILE = MODELS["wake"].model().compile("cortex-m4").file


def two_models(folder, kind):
    """Only the first export names the kind."""
    for (name, builder), each in zip(MODELS.items(), (kind, None), strict=True):
        model = builder.model()
        export(model.compile("cortex-m4").file, folder, 0, known_answer(model, None), name, package_kind=each)
    return folder


def assert_prints_what_tflite_micro_finds(sources, include_dirs):
    program = build(Build("example", host_compiler(), sources, ["-O0"], ["-lm"], include_dirs))
    assert subprocess.run([program], capture_output=True, text=True, check=True).stdout == expected_lines()


def expected_lines():
    best = {name: tflite_micro_outputs(b.tflite(), [0 * b.sample()[0]])[0].argmax() for name, b in MODELS.items()}
    return "".join(
        f"{name}: the largest output is at {at}\n{name}: the self-test passed\n" for name, at in best.items()
    )


@pytest.mark.slow
def test_a_zephyr_module_lists_what_its_example_needs(tmp_path):
    folder = two_models(tmp_path, "zephyr")
    listed = re.findall(r"^    (\.\./.+)", (folder / "zephyr/CMakeLists.txt").read_text(), re.MULTILINE)

    sources = [folder / "example/src/main.c", *((folder / "zephyr" / path).resolve() for path in listed)]

    assert sorted(sources) == sorted(folder.rglob("*.[cS]"))
    assert_prints_what_tflite_micro_finds(sources, [folder / "include"])
    assert "config NNRIG_GESTURE_ARENA_SECTION" in (folder / "zephyr/Kconfig").read_text()


@pytest.mark.parametrize("name", ["range", "in", "items"])
def test_a_zephyr_module_places_a_model_whose_name_is_a_keyword_of_cmake(tmp_path, name):
    export(FILE, tmp_path, name=name, package_kind="zephyr")
    functions = ("library_named", "include_directories", "library_sources", "library_compile_definitions")
    zephyr = "".join(f'function(zephyr_{each})\nmessage("${{ARGV}}")\nendfunction()\n' for each in functions)
    (script := tmp_path / "zephyr.cmake").write_text(f"{zephyr}include(zephyr/CMakeLists.txt)\n")
    options = ["-DCONFIG_NNRIG=y", f"-DCONFIG_NNRIG_{name.upper()}_ARENA_SECTION=.dtcm"]

    said = subprocess.run(["cmake", *options, "-P", script], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert f'{name.upper()}_ARENA_SECTION=".dtcm"' in said.stderr


@pytest.mark.slow
def test_a_pack_holds_and_lists_what_its_example_needs(tmp_path):
    with zipfile.ZipFile(two_models(tmp_path / "my <models>", "cmsis-pack") / "nnrig.my_models.1.0.0.pack") as pack:
        pack.extractall(folder := tmp_path / "installed")
    description = folder / "nnrig.my_models.pdsc"
    listed = [(file.get("category"), folder / file.get("name")) for file in ElementTree.parse(description).iter("file")]
    (main := tmp_path / "main.c").write_text("void run_models(void);\nint main(void) { run_models(); }\n")

    assert {path for kind, path in listed if kind != "include"} == {*folder.rglob("*.*")} - {description}
    sources = [main, *(path for kind, path in listed if kind.startswith("source"))]
    assert_prints_what_tflite_micro_finds(sources, [path for kind, path in listed if kind == "include"])


@pytest.mark.slow
def test_an_arduino_sketch_needs_only_src_on_its_include_path(tmp_path):
    folder = two_models(tmp_path / "Models", "arduino")
    (tmp_path / "main.cpp").write_text(SERIAL)
    command = ["gcc", "-Wall", "-Werror", f"-I{folder / 'src'}", f"-I{folder / 'examples/RunModels'}", "main.cpp"]

    subprocess.run([*command, *folder.glob("src/**/*.[cS]"), "-lstdc++", "-lm"], cwd=tmp_path, check=True)

    assert subprocess.check_output([tmp_path / "a.out"], text=True) == expected_lines()
    assert "includes=gesture.h,wake.h" in (folder / "library.properties").read_text().splitlines()
    assert json.loads((folder / "library.json").read_text())["headers"] == ["gesture.h", "wake.h"]


@pytest.mark.slow
@pytest.mark.parametrize(("device_name", "cpu"), [("mps2-an386", "cortex-m4"), ("cortex-m0plus", "cortex-m0plus")])
def test_an_arduino_core_may_give_its_assembler_no_cpu(tmp_path, device_name, cpu):
    export(FILE, tmp_path, package_kind="arduino")
    floats = [flag for flag in cpu_named(cpu).flags if flag.startswith("-mf")]
    sources = sorted(tmp_path.glob("src/runtime/**/*.c"))
    for path in tmp_path.rglob("*.S"):
        subprocess.run([ARM_COMPILER, "-DARDUINO", *floats, "-E", path, "-o", path.with_suffix(".s")], check=True)
        sources.append(path.with_suffix(".s"))

    with closing(QemuDevice(device_name, sources)) as device:
        assert verify(MODELS["wake"].model(), DeviceTarget(device_name, device)).passed

    attributes = subprocess.check_output(["arm-none-eabi-readelf", "-A", device.elf], text=True)
    assert ("Thumb-2" in attributes) == (cpu == "cortex-m4")


def test_a_pack_of_a_new_version_replaces_the_old_and_has_the_users_edit(tmp_path):
    export(FILE, folder := tmp_path / "m", package_kind="cmsis-pack")
    (folder / "runtime/nn_base.c").write_text("mine")

    with pytest.warns(UserWarning, match="Kept your edits"):
        export(FILE, folder, package_version="2.10.0")
        export(FILE, folder, name="second")

    assert [path.name for path in folder.glob("*.pack")] == ["nnrig.m.2.10.0.pack"]
    with zipfile.ZipFile(folder / "nnrig.m.2.10.0.pack") as pack:
        assert pack.read("runtime/nn_base.c") == b"mine"
        assert {"model.c", "second.c"} < {*pack.namelist()}


def test_a_model_whose_source_was_deleted_leaves_an_arduino_library(tmp_path):
    two_models(tmp_path, "arduino")
    (tmp_path / "src/gesture.c").unlink()

    export(FILE, tmp_path, name="wake")

    assert not [path for path in tmp_path.rglob("*.*") if "gesture" in f"{path.name} {path.read_text()}"]


@pytest.mark.parametrize(
    ("earlier", "arguments", "message"),
    [
        (None, {"package_kind": "zephyr"}, "holds an export that is no package"),
        ("arduino", {"package_kind": "zephyr"}, "holds a package for arduino"),
        ("arduino", {"firmware": {"Makefile": b""}}, "Export whole firmware into a new folder"),
        ("arduino", {"name": "Arduino"}, "would hide a header"),
        ("arduino", {"package_version": "1.0\nname=x"}, "is no version"),
        ("cmsis-pack", {"package_version": "../1.0.0"}, "is no version"),
        ("zephyr", {"package_version": "1.0.0"}, "belongs to --package arduino"),
    ],
)
def test_a_refusal_leaves_the_folder_alone(tmp_path, earlier, arguments, message):
    export(FILE, tmp_path, package_kind=earlier)
    before = (tmp_path / MANIFEST).read_bytes()

    with pytest.raises(InputError, match=message):
        export(FILE, tmp_path, **arguments)

    assert (tmp_path / MANIFEST).read_bytes() == before


@pytest.mark.slow
def test_the_program_for_users_of_tflite_micro_gives_its_scores(tmp_path):
    page = (Path(__file__).parents[2] / "docs/from-tflite-micro.md").read_text(encoding="utf-8")
    builder = MODELS["wake"]
    features, (output,) = builder.sample()[0], builder.model().outputs
    (main := tmp_path / "main.c").write_text(
        re.search(r"```c\n(.*?)```", page, re.DOTALL)[1]
        + f"""
        #include <stdio.h>
        int main(void) {{
            static const int8_t features[] = {{{",".join(map(str, features.flat))}}};
            float scores[3];
            if (!start() || !classify(features, scores) || !classify(features, scores)) return 1;
            printf("%.9g %.9g %.9g", scores[0], scores[1], scores[2]);
        }}"""
    )
    export(FILE, folder := tmp_path / "models")

    subprocess.run(["c++", "-xc++", "-Wall", "-Werror", "-fsyntax-only", f"-I{folder / 'include'}", main], check=True)
    sources = [main, *folder.rglob("*.[cS]")]
    program = build(Build("page", host_compiler(), sources, ["-O0"], ["-lm"], [folder / "include"]))

    expected = output.scale * (tflite_micro_outputs(builder.tflite(), [features])[0].astype(int) - output.zero_point)
    assert [*map(float, subprocess.check_output([program]).split())] == pytest.approx([*expected.flat])
    headers = "".join(path.read_text() for path in folder.glob("include/*.h"))
    assert not [name for name in re.findall(r"\b(?:nn|model)_\w+\(", page) if name not in headers]
