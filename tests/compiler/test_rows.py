"""Layers that run by rows give the reference's values, in less RAM."""

import re
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.memory_plan import plan_of
from nnrig.checks.profile.costs import profile
from nnrig.checks.verify import verify
from nnrig.compiler import Compilation
from nnrig.compiler.footprint import flash_size, ram_size
from nnrig.compiler.rows import calls
from nnrig.errors import UnsupportedError
from nnrig.kernels import registry
from nnrig.kernels.step import Step, params
from nnrig.nnm import reader
from nnrig.nnm.reader import kernel_name
from nnrig.samples.made_up import made_up_samples
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.native import NativeDevice
from support.generated.builder import Builder
from support.generated.profiled import opened, profiled
from support.generated.tall import global_average, inverted_residuals, tall_networks

EXPANDED = 24 * 10 * 32
"""The size of the widest tensors in `inverted_residuals`."""


def compiled(builder, **options):
    return builder.model(**options).compile("cortex-m4")


def weights_of(file):
    """Parameter blocks are smaller."""
    return sorted(size for _, size in {span for layer in file.layers for span in layer.file_spans} if size > 128)


def check_against_the_reference(builder, target, share):
    """With a budget between the least RAM and that of layers which run whole."""
    least, most = (ram_size(compiled(builder, optimize=goal).file) for goal in ("ram", "speed"))
    model = builder.model(ram_budget=least + int(share * max(most - least, 0)))

    result = verify(model, target, made_up_samples(model.inputs, 1))

    assert result.passed, result.summary()


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 5)
@given(tall_networks(), st.sampled_from([0, 0, 0.05, 0.15]))
def test_random_int8_networks_equal_the_reference(targets, builder, share):
    check_against_the_reference(builder, targets("sanitized"), share)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 6)
@given(st.sampled_from(["float32", "uint8", "16x8"]).flatmap(tall_networks))
def test_every_band_of_random_networks_of_other_types_equals_the_reference(targets, builder):
    model = builder.model(optimize="ram", show_bands=True)

    result = verify(model, targets("native"), made_up_samples(model.inputs, 1), watch=False)

    assert result.passed, result.summary()


def test_an_expanded_tensor_never_exists_whole_and_weights_are_stored_once():
    whole, by_rows = (compiled(inverted_residuals(), optimize=goal).file for goal in ("speed", "ram"))

    assert by_rows.arena_size < EXPANDED / 2 < EXPANDED < whole.arena_size
    assert sum(weights_of(by_rows)) <= sum(weights_of(whole))


@pytest.mark.slow
def test_a_long_chain_that_ends_in_a_global_average_holds_no_tensor_whole(targets):
    b = Builder()
    x = b.conv(b.input(1, 40, 8, 1), 32)
    for _ in range(6):
        x = b.depthwise(x)
    b.pool(x, "AVERAGE_POOL_2D", (39, 8), (39, 8), "VALID")
    file = compiled(b, optimize="ram").file

    assert "running_sums_s8" in map(kernel_name, file.kernels) and file.arena_size < 0.7 * 40 * 8 * 32
    assert verify(b.model(optimize="ram"), targets("sanitized")).passed


@pytest.mark.parametrize("seed", range(4))
def test_means_and_averages_of_rows_equal_the_reference(targets, seed):
    model = global_average(seed).model()

    assert "running_sums_s8" in map(kernel_name, model.compile("host").file.kernels)
    assert verify(model, targets("sanitized")).passed


def test_nothing_runs_by_rows_unless_that_lowers_the_peak():
    b = inverted_residuals()
    assert not compiled(b).by_rows and not compiled(b, ram_budget=2 * EXPANDED).by_rows
    b.conv(b.operators[-1].outputs[0], 200, (1, 1))

    assert not compiled(b, optimize="ram").by_rows


def cycles_with(spare):
    """As reckoned, with a budget so many bytes above what the goal `ram` takes."""
    least = ram_size(compiled(inverted_residuals(), optimize="ram").file)
    model = inverted_residuals().model(ram_budget=least + spare)
    choice = Compilation([model.graph], "cortex-m4", model.options).choose()
    return sum(pick.cycles for pick in choice.selection.values())


@pytest.mark.slow
def test_more_ram_is_never_reckoned_slower():
    found = [cycles_with(spare) for spare in (0, 1000, 2500, EXPANDED)]

    assert found == sorted(found, reverse=True) and found[0] > found[2] > found[3]


@pytest.mark.slow
def test_a_plan_with_large_gaps_gives_way_to_the_next_fastest(monkeypatch):
    fastest, slower, planned = cycles_with(4000), cycles_with(1000), Compilation._arena_size

    def with_gaps(self, choice):
        return planned(self, choice) + EXPANDED * (sum(pick.cycles for pick in choice.selection.values()) == fastest)

    monkeypatch.setattr(Compilation, "_arena_size", with_gaps)

    assert fastest != cycles_with(4000) < slower


@pytest.mark.slow
def test_the_goal_ram_gives_up_running_by_rows_to_meet_a_flash_budget():
    by_rows, smallest = (compiled(inverted_residuals(), optimize=goal) for goal in ("ram", "flash"))
    least = flash_size(smallest.file)

    within = compiled(inverted_residuals(), optimize="ram", flash_budget=least)

    assert by_rows.by_rows and not within.by_rows and flash_size(within.file) <= least


def test_a_kept_tensor_ends_a_stretch(targets):
    model = inverted_residuals().model(optimize="ram", keep_tensors=("conv_2d3",))

    result = verify(model, targets("native"))

    assert result.passed and [each.status for each in result.layers[2:4]] == ["fused", "equal"]


def test_the_memory_plan_shows_one_workspace_beside_the_tensors():
    model = compiled(inverted_residuals(), optimize="ram")
    plan = plan_of(model)

    for index in (at for at, location in model.locations.items() if location.by_rows):
        [scratch] = (block for block in plan.alive_at(index) if block.kind == "scratch")
        assert not any(scratch.overlaps(block) for block in plan.alive_at(index) if block is not scratch)
    assert model.by_rows


@pytest.mark.slow
def test_a_profile_says_which_layers_a_line_counts(targets):
    whole, by_rows = (
        profile(inverted_residuals().model(optimize=goal), targets("native")) for goal in ("speed", "ram")
    )

    assert re.search(r"Layers \d to 7 run by rows, and line 7 counts them all", by_rows.summary())
    assert by_rows.macs == whole.macs


class SmallBoard(NativeDevice):
    def load(self, blob, *more):
        if reader.parse(blob).arena_size > EXPANDED / 2:
            raise UnsupportedError("It does not fit.")
        super().load(blob, *more)


def with_wrong_values(monkeypatch, name, when):
    """Has a clamp spoil that layer's output, or those of its bands, `when` it holds for them."""

    def spoilt(kernel):
        def lower(*nodes):
            steps, output = kernel.lower(*nodes), nodes[-1].output
            clamp = Step("clamp_s8", params("NNClampS8", count=output.volume, low=0, high=0), (output,))
            return [*steps, clamp] if output.name == name and when(output) else steps

        return replace(kernel, lower=lower)

    monkeypatch.setattr(registry, "KERNELS", tuple(map(spoilt, registry.KERNELS)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["conv_2d1", "depthwise_conv_2d6"])
@pytest.mark.parametrize(
    ("fault", "board", "cause", "words"),
    [
        ("always", NativeDevice, "kernel", "the fault is in its kernel"),
        ("in bands", NativeDevice, "context", "It is right when run alone and whole"),
        ("always", SmallBoard, "context", "It cannot run alone on this target"),
    ],
)
def test_verify_names_the_layer_at_fault_inside_a_stretch(monkeypatch, name, fault, board, cause, words):
    with_wrong_values(monkeypatch, name, lambda output: fault == "always" or output.shape[1] < 12)
    model = inverted_residuals().model(optimize="ram")

    with closing(board()) as device:
        result = verify(model, DeviceTarget("board", device), made_up_samples(model.inputs, 1))

    assert result.diagnosis.layer.name == name and "run by rows" in result.summary()
    assert result.diagnosis.cause == cause and words in result.summary()


@pytest.mark.slow
def test_verify_names_the_reader_of_rows_that_were_not_kept(monkeypatch, targets):
    monkeypatch.setattr(calls._Lowering, "_keep", lambda *_: ())

    result = verify(inverted_residuals().model(optimize="ram"), targets("native"))

    assert result.diagnosis.layer.name == "depthwise_conv_2d2"


def test_showing_the_bands_changes_no_call_and_no_address():
    def calls_of(**options):
        file = compiled(inverted_residuals(), optimize="ram", **options).file
        spans = {span for layer in file.layers for span in layer.arena_spans}
        return [kernel for layer in file.layers for kernel in layer.kernels], spans

    assert calls_of() == calls_of(show_bands=True)


@pytest.mark.slow
def test_shape_profiles_run_by_rows_on_one_copy_of_the_weights(targets):
    data = opened(inverted_residuals())
    model = profiled(data, "open.tflite", optimize="ram", input_shape="in0=1x-1x10x3", dynamic_dims="24;40")
    file = model.compile("cortex-m4").file

    assert file.arena_size < EXPANDED and weights_of(file.at(0)) == weights_of(file.at(1))
    assert all(verify(each, targets("native")).passed for each in model.at_each())


def test_a_stretch_may_read_a_state_and_write_the_next(targets):
    b = Builder()
    x = b.add(b.input(1, 24, 10, 4), before := b.input(1, 24, 10, 4))
    x = b.depthwise(b.conv(x, 32, (1, 1)))
    after = b.conv(x, 4, (1, 1))
    b.inputs[1] = tied = replace(before, scales=after.scales, zero_point=after.zero_point)
    b.operators[0].inputs[1] = tied
    model = b.model(after, b.pool(after), optimize="ram", tie_states=((after.name, tied.name),))

    assert model.compile("host").by_rows and verify(model, targets("sanitized")).passed
