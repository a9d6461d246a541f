"""The selector's choices are good ones, and every candidate that it could choose is right."""

import json
import random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler import Compilation, compile, passes
from nnrig.compiler.footprint import flash_size
from nnrig.kernels import registry
from nnrig.kernels.movement.copying import copy_step
from nnrig.kernels.record import NO_KERNEL, Kernel
from nnrig.kernels.registry import KERNELS
from nnrig.nnm.format import kernel_numbers
from nnrig.nnm.reader import kernel_name
from nnrig.ops.registry import OPERATORS
from nnrig.samples.arrays import as_samples
from nnrig.targets import DeviceTarget
from performance.counts import device
from performance.models import GENERATED, generated
from support.generated.builder import small_cnn
from support.generated.every_family import FAMILIES
from support.generated.onnx_models import OnnxBuilder, model_of, sample_for
from support.selection import choosing, preferring


def test_every_operator_has_a_record_and_every_record_a_kernel():
    named = {name for kernel in KERNELS for name in kernel.operators}

    assert named - {"CUSTOM"} == {name for name, operator in OPERATORS.items() if not operator.by_user}
    assert {kernel.name for kernel in KERNELS} <= {NO_KERNEL, *kernel_numbers()}


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings().max_examples // 20)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_any_candidate_gives_the_references_values(targets, family, data, seed):
    builder = data.draw(FAMILIES[family][0])
    model = builder.model()

    with choosing(lambda candidates: random.Random(seed).choice(candidates)):
        result = verify(model, targets("sanitized"), as_samples(builder.sample(), model.inputs), shrink=False)

    assert not result.first_difference, result.summary()


def cycles_of(builder, cpu="cortex-m4"):
    DeviceTarget(cpu, device(cpu)).load(builder.model()).run(builder.sample())
    return device(cpu).cost.cycles


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in GENERATED if name not in ("small cnn", "residual block")])
def test_no_candidate_is_measured_a_tenth_faster_than_the_chosen_one(name):
    builder = generated(name)
    [(group, chosen)] = (
        Compilation([builder.model().graph], "cortex-m4", builder.model().options).choose().selection.items()
    )

    for rival in (each for each in group.candidates if each is not chosen and each.cycles < 4 * chosen.cycles):
        with preferring(rival.kernel):
            theirs = cycles_of(builder)
        assert cycles_of(builder) < 1.1 * theirs, rival.label


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m7", "cortex-m33"])
def test_every_cpu_that_unicorn_has_runs_the_dsp_kernels(cpu):
    builder, target = generated("conv 3x3"), DeviceTarget(cpu, device(cpu))

    assert verify(builder.model(), target, as_samples(builder.sample(), builder.model().inputs)).passed
    instructions = target.load(builder.model()).run(builder.sample()).time
    assert instructions < 1.5 * 12 * 12 * 16 * 16 * 9  # plain C takes over 3 for each multiplication


def two_views():
    b = OnnxBuilder()
    b.Slice(b.Transpose(b.input(6, 5, 4), perm=[2, 0, 1]), [1], [5], [1])
    return b.proto()


def steps_of(model):
    return [kernel_name(number) for layer in model.compile("cortex-m4").file.layers for number in layer.kernels]


def test_a_group_is_one_step_unless_the_tensor_inside_it_is_kept(targets):
    model = model_of(two_views())
    inner = model.graph.nodes[0].output.name
    kept = model_of(two_views(), keep_tensors=(inner,))

    assert (steps_of(model).count("copy"), steps_of(kept).count("copy")) == (1, 2)
    [values] = sample_for(model)
    for each in (model, kept):
        [actual] = targets("native").load(each).run([values]).outputs
        np.testing.assert_array_equal(actual, values.transpose(2, 0, 1)[:, 1:5])


def test_verify_names_both_layers_of_a_group_that_is_wrong_only_as_one(targets):
    def lower(first, second):
        return [copy_step(first.input(), second.output, lambda values: values[:4, ::-1].transpose(2, 0, 1))]

    views = ("SLICE", "TRANSPOSE")
    wrong = Kernel("copy", views, lower, lambda *nodes: 0, 0, then=[views])
    model = model_of(two_views())

    with patch.object(registry, "KERNELS", (*KERNELS, wrong)):
        result = verify(model, targets("native"), shrink=False)

    assert not result.passed and all(f"'{node.name}'" in result.summary() for node in model.graph.nodes)


@pytest.mark.slow
def test_a_budget_runs_the_passes_once_and_plans_few_arenas():
    least = flash_size(small_cnn().model(optimize="flash").compile("cortex-m4").file)
    most = flash_size(small_cnn().model().compile("cortex-m4").file)

    with (
        patch.object(compile, "run_passes", wraps=passes.run_passes) as passed,
        patch.object(compile, "lay_out", wraps=compile.lay_out) as planned,
    ):
        file = small_cnn().model(flash_budget=(least + most) // 2).compile("cortex-m4").file

    assert least < flash_size(file) <= (least + most) // 2
    assert passed.call_count == 1 and planned.call_count <= 4  # too large, fits, with more scratch, and the result


def test_inspect_says_what_else_could_run_a_layer_and_what_cannot(nnrig, tmp_path):
    builder = generated("conv 1x1")
    source, weights, _ = builder.operators[0].inputs
    weights.scales[0] = 1.6 * builder.operators[0].outputs[0].scales / source.scales
    (tmp_path / "m.tflite").write_bytes(builder.tflite())

    report = json.loads(nnrig("inspect", "m.tflite", "--why", "--json").stdout)

    [choice] = report["choices"]
    fastest = min(choice["candidates"], key=lambda each: each["cycles"])
    assert fastest["chosen"] and [fastest["kernel"]] == report["layers"][0]["kernels"]
    assert all("too large" in each["reason"] for each in choice["refused"])
    assert choice["refused"][0]["kernel"] == "conv_panel_s8"
    assert "cannot: a channel's scale" in nnrig("inspect", "m.tflite", "--why", COLUMNS=200).stdout
