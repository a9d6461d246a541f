"""The registry, the docs and the tests tell the same story."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings

from nnrig.frontends.onnx.qoperators import QLINEAR
from nnrig.frontends.onnx.translators import TRANSLATORS
from nnrig.ops.registry import OPERATORS
from ops.operators_page import PAGE, page
from support.generated import every_family, retyped, stateful_layers
from support.generated.families import CLAIMS, make_case

ROOT = Path(__file__).parents[2]


def test_the_page_of_operators_is_what_the_registry_gives():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run `make operators`."


def layers_made_by(family):
    made = set()

    @settings(max_examples=8)
    @given(family)
    def note(builder):
        for node in builder.model().graph.nodes:
            made.add((node.operator, node.input(OPERATORS[node.operator].typed_input).dtype.name))

    note()
    return made


@pytest.mark.slow
def test_every_claimed_operator_and_type_has_a_family_of_generated_models():
    families = [family for family, _ in every_family.FAMILIES.values()] + list(retyped.FAMILIES.values())
    families += {*stateful_layers.FAMILIES.values(), *stateful_layers.DETECTIONS.values()} - set(families)
    # A variable is an alias in any type, and only the compiler makes the others. Its own tests have those.
    claimed = {
        (name, dtype)
        for name, operator in OPERATORS.items()
        for dtype in operator.types
        if name not in ("READ_VARIABLE", "ASSIGN_VARIABLE", "LOOKUP", "SHIFT", "STRIDED_MATMUL")
        and not operator.by_user
    }

    assert claimed - set(CLAIMS).union(*map(layers_made_by, families)) == set()


def test_every_claimed_onnx_operator_is_read():
    by_the_frontend_itself = {"QuantizeLinear", "DequantizeLinear", "Shape", "ConstantOfShape"}
    read = {name.rpartition(".")[2] for name in (*TRANSLATORS, *QLINEAR)} | by_the_frontend_itself

    assert {name.partition("-")[0] for operator in OPERATORS.values() for name in operator.onnx} <= read


@pytest.mark.long
@pytest.mark.slow
def test_the_walk_through_adds_an_operator_a_faster_kernel_and_a_cpu(tmp_path):
    for folder in ("host", "firmware", "boards", "tests", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    walk_through = (ROOT / "docs" / "adding-an-operator.md").read_text(encoding="utf-8")
    for path, code in re.findall(r"```\w+\n(?:#|//) (\S+)\n(.*?)```", walk_through, re.DOTALL):
        with (tmp_path / path).open("a", encoding="utf-8") as file:
            file.write(code)

    (tmp_path / "relu.tflite").write_bytes(make_case("RELU", "float32", 0).tflite())

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "host")}
        command = [sys.executable, "-m", *arguments]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    assert "2 passed" in run("pytest", "tests/ops/test_conformance.py", "-k", "[ONE_HOT] or [RELU]")
    run("nnrig", "export", "relu.tflite", "--cpu", "cortex-m35p", "-o", "out")
    assert json.loads((tmp_path / "out/nnrig-export.json").read_text())["models"]["model"]["kernels"] == ["relu_f32"]
    assert "compiled for cortex-m35p" in (tmp_path / "out/include/model.h").read_text()
