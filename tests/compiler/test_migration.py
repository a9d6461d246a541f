"""Random layers, packed here as conv_general_s8 had them, give the reference's values after their migration."""

import struct
from dataclasses import astuple
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig import InputError
from nnrig.compiler.migration import read_compiled
from nnrig.compiler.resident import with_weights_in_ram
from nnrig.kernels import registry
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, group_count
from nnrig.kernels.overlaps import output_lead
from nnrig.kernels.record import Kernel, per_mac
from nnrig.kernels.step import Overlap, Step
from nnrig.nnm import reader, writer
from nnrig.nnm.extras import with_extras
from nnrig.nnm.format import kernel_numbers, retired_kernel_numbers
from nnrig.nnm.migrate.contents import contents_of
from nnrig.nnm.migrate.unpackers import UNPACKERS
from nnrig.ops import reference
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.convolution.definition import window_of
from nnrig.targets import Model
from support.generated import layers
from support.generated.builder import small_cnn
from support.generated.profiled import CNN, open_cnn, profiled

builders = st.one_of(layers.convolutions(), layers.depthwise_convolutions(), layers.dense_layers(), layers.networks())


def as_before(model, spare_ram=0, spoil=lambda parameters: parameters):
    """A file in which every layer with weights calls the old kernel."""

    def lower(node):
        window, channels = window_of(node), Channels.of(node)
        sizes = window.batches, *astuple(window.y), *astuple(window.x), window.input_channels, window.output_channels
        ends = channels.input_zero, channels.output_zero, *channels.output_range
        parameters = struct.pack("<16i4b", *sizes, group_count(node), *ends)
        table = np.column_stack([channels.biases, channels.multipliers, channels.shifts]).astype("<i4").tobytes()
        buffers = node.input(), channels.filters.tobytes(), table, node.output
        overlap = Overlap(node.input(), node.output, output_lead(window, 0))
        return [Step("conv_general_s8", spoil(parameters), buffers, (overlap,))]

    others = [kernel for kernel in registry.KERNELS if not {*CONVOLUTIONS} & {*kernel.operators}]
    with (
        patch.object(registry, "KERNELS", [*others, Kernel("conv_general_s8", CONVOLUTIONS, lower, per_mac(1), 0)]),
        patch.object(writer, "kernel_numbers", lambda: kernel_numbers() | retired_kernel_numbers()),
    ):
        file = model.compile("cortex-m4").file
        [contents] = contents_of(file)
        return writer.write(file.name, file.cpu, [with_weights_in_ram(contents, contents.arena_size + spare_ram)])


def assert_gives_the_references_values(builder, file, target):
    inputs = builder.sample()
    [actual], [wanted] = target.load(Model(file)).run(inputs).outputs, reference.run(builder.model().graph, inputs)
    np.testing.assert_array_equal(actual, wanted, strict=True)


def test_every_retired_kernel_has_an_unpacker_and_its_number_is_not_used_again():
    assert UNPACKERS.keys() == retired_kernel_numbers().keys()
    assert not {*retired_kernel_numbers().values()} & {*kernel_numbers().values()}


@pytest.mark.parametrize("options", [{}, {"ram_budget": "1M"}, {"optimize": "flash"}])
def test_a_file_that_is_read_back_and_written_again_has_the_same_bytes(options):
    file = profiled(open_cnn(), "cnn.tflite", **CNN, **options).compile("cortex-m7").file

    assert with_extras(writer.write(file.name, file.cpu, contents_of(file)), file.extras) == file.blob


@pytest.mark.slow
@given(builders, st.sampled_from([0, 1 << 16]))
def test_a_migrated_model_computes_the_same(targets, builder, spare_ram):
    old = as_before(builder.model(), spare_ram)

    new = read_compiled(old)

    assert reader.parse(old).is_outdated and not new.is_outdated
    assert_gives_the_references_values(builder, new, targets("sanitized"))


@pytest.mark.slow
@given(st.integers(0, 16), st.sampled_from([0, -1, 1, 3, 1000, 2**31 - 1, -(2**31)]))
def test_parameters_that_no_compiler_wrote_are_refused_or_still_valid(targets, word, value):
    def spoil(parameters):
        return parameters[: 4 * word] + value.to_bytes(4, "little", signed=True) + parameters[4 * word + 4 :]

    try:
        file = read_compiled(as_before(small_cnn().model(), spoil=spoil), "old.nnm")
    except InputError as error:
        assert "old.nnm is damaged" in str(error)
    else:
        targets("sanitized").load(Model(file)).run(small_cnn().sample())
