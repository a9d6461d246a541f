"""The node tests of the onnx package pass, but for those that docs/onnx.md excludes; and that page is right."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from nnrig.errors import UnsupportedError
from nnrig.frontends.onnx.folding import FOLDED
from nnrig.frontends.onnx.support import SUPPORTED
from nnrig.ops.registry import OPERATORS
from support.generated.onnx_node_cases import claimed_cases, node_cases, on_device, operators_of, read_case

PAGE = Path(__file__).parents[3] / "docs" / "onnx.md"
EXCLUSIONS = {
    "Sequences and optional values": r"is no tensor",
    "Empty tensors": r"empty shape|empty tensor",
    "Types that no kernel has": r"float(?!32)\d|int[24]\b|uint(16|32|64)|object|strings|than float32|(MOD|V2) on",
    "Three spatial axes": r"3 spatial axes",
    "Training mode": r"in training mode",
    "`If` or `Loop` on an input": r"(If|Loop) whose",
    "Scatters that take a mean": r"with a reduction to the mean",
    "`Einsum` with a diagonal": r"takes a diagonal",
    "`MaxPool` with indices": r"MaxPool with indices",
    "`Mod` with `fmod`": r"Mod with fmod",
    "`Resize`: cubic, antialiased or cropping": r"Resize (in the mode cubic|with antialiasing|with tf_crop)",
    "Activations with a scale per block": r"a scale for each block",
}
"""Each with what nnrig must say as it refuses such a case."""
FINER_THAN_FLOAT32 = ("test_dft_inverse", "test_logsoftmax_small_log_probability_float64")
"""Near 0, these ask for less than a float32 step of their largest value."""


def section(title):
    return PAGE.read_text().partition(f"## {title}\n")[2].partition("\n## ")[0]


def outcome(case, targets):
    folded_only = not operators_of(case) <= SUPPORTED
    try:
        model, inputs = read_case(case, 0 if folded_only else min(len(case.model.graph.input), 1))
    except UnsupportedError as error:
        said = str(error).replace(case.name, "")
        return next(
            (reason for reason, pattern in EXCLUSIONS.items() if re.search(pattern, said)), f"{case.name}{said}"
        )
    if case.name == "test_log1p_near_negative_one_float64":
        assert inputs[0] == -1
        return "Inputs that need float64"
    is_finer = case.name.startswith(FINER_THAN_FLOAT32)
    for target in targets:
        for ours, theirs in zip(target.load(model).run(inputs).outputs, case.data_sets[0][1], strict=True):
            where = f"{case.name} on {target.name}"
            atol = np.spacing(np.abs(on_device(theirs)).max()) if is_finer else case.atol
            np.testing.assert_allclose(ours, on_device(theirs), case.rtol, atol, err_msg=where, strict=True)
    return "Within float32's rounding" if is_finer else "Pass"


@pytest.mark.slow
def test_the_node_tests_pass_on_the_reference_and_on_native(targets):
    cases = claimed_cases()
    outcomes = {case.name: outcome(case, [targets("reference"), targets("native")]) for case in cases}
    counts = Counter(outcomes.values()) + Counter({"Other operators": len(node_cases()) - len(cases)})
    rows = re.findall(r"^\| (.+?) \| ([\d,]+) \|", section("Conformance"), re.MULTILINE)
    assert dict(counts) == {reason: int(count.replace(",", "")) for reason, count in rows}
    tested = set().union(*(operators_of(case) for case in cases if outcomes[case.name] == "Pass"))
    in_test_layers = {
        "Cast",
        "CastLike",
        "If",
        "Loop",
        "ReduceLogSumExp",
        "Einsum",
        "Erfc",
    }  # They have no case that runs.
    assert {name for name in SUPPORTED - tested if "." not in name and "Sequence" not in name} <= in_test_layers


def test_the_page_lists_just_the_operators_that_are_read():
    listed = set(re.findall(r"`([A-Z]\w+)`", "".join(re.findall(r"^\|.*", section("Operators"), re.MULTILINE))))
    assert listed == {name.rpartition(".")[2] for name in SUPPORTED | FOLDED}


def test_each_onnx_operator_that_the_registry_names_is_read():
    claimed = {name.partition("-")[0] for operator in OPERATORS.values() for name in operator.onnx}
    assert claimed <= {name.rpartition(".")[2] for name in SUPPORTED | FOLDED}
