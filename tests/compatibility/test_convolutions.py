"""Models that 0.1.0 compiled to conv_s8 and depthwise_s8, each with two inputs and the reference's outputs.

Together they have groups, depth multipliers, dilation, both axes, uint8 weights, stepped channels and every overlap.
"""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig import InputError
from nnrig.compiler.migration import read_compiled
from nnrig.compiler.resident import with_weights_in_ram
from nnrig.kernels import registry
from nnrig.kernels.step import Scratch
from nnrig.nnm import reader, writer
from nnrig.nnm.format import kernel_numbers, retired_kernel_numbers
from nnrig.nnm.migrate.contents import contents_of
from nnrig.nnm.migrate.rescales import channels_of
from nnrig.targets import Model

STORED = dict(np.load(Path(__file__).with_name("stored") / "0.1.0/convolutions.npz"))
OLD = {key.removesuffix("/nnm"): blob.tobytes() for key, blob in STORED.items() if key.endswith("/nnm")}
KERNELS = ("conv_s8", "depthwise_s8")


def assert_gives_its_outputs(name, file, target):
    session = target.load(Model(file))
    for given_input, wanted in zip(STORED[f"{name}/inputs"], STORED[f"{name}/outputs"], strict=True):
        np.testing.assert_array_equal(session.run([given_input]).outputs[0], wanted, name, strict=True)


def rewritten(name, change):
    file = reader.parse(OLD[name])
    with patch.object(writer, "kernel_numbers", lambda: kernel_numbers() | retired_kernel_numbers()):
        return writer.write(file.name, file.cpu, list(map(change, contents_of(file))))


def successors_with(change):
    """While this lasts, every record's steps go through `change`."""

    def changed(kernel):
        return replace(kernel, lower=lambda *nodes: list(map(change, kernel.lower(*nodes))))

    return patch.object(registry, "KERNELS", list(map(changed, registry.KERNELS)))


@pytest.mark.parametrize("name", OLD)
def test_a_migrated_model_computes_the_same(targets, name):
    old, new = reader.parse(OLD[name]), read_compiled(OLD[name])

    assert (old.is_outdated, new.is_outdated) == (True, False)
    assert_gives_its_outputs(name, new, targets("sanitized"))


@pytest.mark.parametrize("name", ["chain_0", "chain_1"])
def test_the_arena_does_not_grow_where_successors_fit_the_old_scratch_and_overlaps(name):
    assert read_compiled(OLD[name]).arena_size == reader.parse(OLD[name]).arena_size


def test_weights_that_were_copied_to_ram_are_found(targets):
    old = rewritten("chain_0", lambda contents: with_weights_in_ram(contents, 1 << 16))
    assert reader.parse(old).setup_kernels

    assert_gives_its_outputs("chain_0", read_compiled(old), targets("sanitized"))


def test_a_successor_that_allows_no_overlap_reads_a_copy(targets):
    with successors_with(lambda step: replace(step, overlaps=())):
        files = {name: read_compiled(blob) for name, blob in OLD.items()}

    assert files["chain_0"].arena_size > reader.parse(OLD["chain_0"]).arena_size
    for name, file in files.items():
        assert_gives_its_outputs(name, file, targets("sanitized"))


@pytest.mark.parametrize("least", [4, 1 << 15])
def test_a_successor_is_fitted_to_the_old_scratch_or_to_the_room_that_the_arena_grows_by(least):
    def taking(size):
        """Whatever scratch it is offered, which it lists last."""
        return lambda step: replace(
            step,
            buffers=(*(each for each in step.buffers if not isinstance(each, Scratch)), Scratch(size)),
            refit=lambda room: taking(room)(step),
            backwards=step.backwards and taking(size)(step.backwards),
        )

    with successors_with(taking(least)):
        [new], [old] = (contents_of(read(OLD["chain_0"])) for read in (read_compiled, reader.parse))

    assert old.arena_size <= new.arena_size <= old.arena_size + (least > 4) * least
    for before, after in zip(old.layers, new.layers, strict=True):
        if before.steps:
            scratch = after.steps[0].buffers[-1]
            assert scratch == before.steps[0].buffers[-1] if least == 4 else scratch.size >= least


@given(
    st.sampled_from([1, 9, 300, 9000]),
    *[st.integers(-128, 127)] * 2,
    st.integers(-127, 127),
    st.floats(-0.2, 1.2),
)
def test_a_stepped_channel_steps_at_the_same_sum(taps, input_zero, output_zero, highest, share):
    least, greatest = -128 * 3 * taps, 127 * 3 * taps
    threshold = round(least + share * (greatest - least))
    rescales = np.array([[0, 2**30, 1 + 2 * output_zero, 1], [-2 * threshold, 0, highest, 0]], "<i4")

    channels = channels_of(np.full((2, 1, 1, taps), 3), rescales.view(np.int8), input_zero)

    sums = np.clip([least, threshold - 1, threshold, greatest], least, greatest)
    centred = (sums - input_zero * 3 * taps) * channels.filters[1].any()
    assert channels.is_monotonic().all()
    assert channels.outputs(centred[:, None] + channels.biases)[:, 1].tolist() == list(highest - (sums < threshold))


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 3)
@given(
    st.sampled_from(sorted(OLD)),
    st.integers(-4, 21),
    st.sampled_from([0, -1, 1, 2, 3, 31, 1000, 2**31 - 1, -(2**31)]),
)
def test_a_call_that_no_compiler_wrote_is_refused_or_still_valid(targets, name, word, value):
    """The words are the parameters', and below 0 those of the last NNRescale."""

    def spoilt(data):
        words = np.frombuffer(data, "<i4").tolist()
        return np.array([*words[:word], value, *words[word:][1:]], "<i4").tobytes()

    def spoil(step):
        if step.kernel not in KERNELS:
            return step
        source, weights, *rest = step.buffers
        if word < 0:
            return replace(step, buffers=[source, spoilt(weights), *rest])
        return replace(step, params=spoilt(step.params))

    old = rewritten(name, lambda c: replace(c, layers=[replace(x, steps=list(map(spoil, x.steps))) for x in c.layers]))
    try:
        file = read_compiled(old, "old.nnm")
    except InputError as error:
        assert "old.nnm is damaged" in str(error)
    else:
        targets("sanitized").load(Model(file)).run([STORED[f"{name}/inputs"][0]])
