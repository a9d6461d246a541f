"""The options, and what the profiles of one file share."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler.footprint import flash_size, ram_size
from nnrig.errors import InputError
from nnrig.frontends.input_shapes import parse_dynamic_dims, parse_input_shapes, shapes_by_profile
from nnrig.nnm.format import layout
from nnrig.nnm.reader import kernel_name
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder
from support.generated.profiled import CNN, CNN_SHAPES, cnn, open_cnn, opened, profiled


def stored_blocks(file):
    """Where each profile finds its weights, counted from the start of the file. Parameter blocks are smaller."""
    header = layout().size("NnmHeader")
    return [
        {(header * index + offset, size) for layer in tables.layers for offset, size in layer.file_spans if size > 128}
        for index, tables in enumerate(file.tables)
    ]


def assert_shares_weights_and_verifies(model, target):
    first, *others = stored_blocks(model.compile(target.device.info.cpu).file)
    assert first and all(blocks == first for blocks in others)
    for each in model.at_each():
        result = verify(each, target)
        assert result.passed, result.summary()


@pytest.mark.parametrize("cpu", ["cortex-m4", "host"])
def test_three_profiles_take_the_flash_of_one_and_the_ram_of_the_largest(cpu):
    file = profiled(open_cnn(channels=128), "cnn.tflite", **CNN).compile(cpu).file
    alone = [cnn(shape, channels=128).model().compile(cpu).file for shape in CNN_SHAPES]

    assert min(len(each.blob) for each in alone) > 100_000
    assert len(file.blob) < max(len(each.blob) for each in alone) + 3000
    assert file.memory_size == max(each.memory_size for each in alone)


@pytest.mark.parametrize("kind", ["int8", "uint8", "16x8", "float32", "float16", "hybrid"])
@settings(max_examples=3)
@given(sizes=st.lists(st.tuples(st.integers(1, 3), *[st.integers(1, 14)] * 2), min_size=1, max_size=2, unique=True))
def test_any_profiles_share_every_weight_and_equal_the_reference(targets, kind, sizes):
    dims = ";".join(",".join(map(str, each)) for each in dict.fromkeys([(1, 1, 1), (1, 9, 1), *sizes]))
    model = profiled(open_cnn(kind), "cnn.tflite", **CNN | {"dynamic_dims": dims})

    for target in ("sanitized", "native"):
        assert_shares_weights_and_verifies(model, targets(target))


@pytest.mark.parametrize(
    ("channels", "batches", "kernel"),
    [(16, "1;2;8", "dense_s8"), (16, "1;9", "conv_panel_s8"), (17, "1;8", "conv_panel_s8")],
)
def test_a_dense_layer_keeps_the_kernel_for_one_row_if_all_profiles_can_use_it(targets, channels, batches, kernel):
    b = Builder()
    b.dense(b.dense(b.input(1, 24), channels), 12)
    model = profiled(opened(b), "m.tflite", input_shape="-1x24", dynamic_dims=batches)

    assert set(map(kernel_name, model.compile("cortex-m4").file.kernels)) == {kernel}
    assert_shares_weights_and_verifies(model, targets("sanitized"))


def test_a_channel_that_is_dead_only_without_padding_stays_in_every_profile(targets):
    def constant_channel(weights, biases):
        weights[0], biases[0] = 0, 3000

    def build(size):
        b = Builder(1)
        b.conv(b.conv(b.input(1, size, size, 8), 16, (1, 1), edit=constant_channel), 16, (2, 2), stride=(2, 2))
        return b

    narrowed = [build(size).model().compile("host").locations[1].tensor.shape[-1] for size in (4, 5)]
    model = profiled(opened(build(4)), "m.tflite", input_shape="1x-1x-1x8", dynamic_dims="4,4;5,5")

    assert narrowed == [15, 16]
    assert_shares_weights_and_verifies(model, targets("sanitized"))


def test_onnx_layers_of_other_kinds_share_their_weights_too(targets):
    b = OnnxBuilder()
    x = b.ConvTranspose(b.conv(b.input(1, 8, "length"), 8, 8, 3, pads=[1, 1]), b.random(8, 8, 2), strides=[2])
    [x, _] = b.GRU(b.Transpose(x, perm=[2, 0, 1]), b.random(1, 24, 8), b.random(1, 24, 8), hidden_size=8, outputs=2)
    b.MatMul(x, b.random(8, 9))
    model = profiled(b.proto().SerializeToString(), "m.onnx", input_shape="1x8x-1", dynamic_dims="1;2;7")

    for target in ("sanitized", "native"):
        assert_shares_weights_and_verifies(model, targets(target))


@pytest.mark.slow
def test_budgets_hold_for_all_profiles_together(targets):
    flash = flash_size(profiled(open_cnn(), "cnn.tflite", **CNN).compile("cortex-m4").file) - 1
    model = profiled(open_cnn(), "cnn.tflite", **CNN, ram_budget="8K", flash_budget=flash)
    file = model.compile("cortex-m4").file

    assert ram_size(file) <= 8192 and flash_size(file) <= flash
    assert all(verify(each, targets("sanitized")).passed for each in model.at_each())


@pytest.mark.parametrize(
    "texts",
    [
        ["a:0:1,-1;b:-1,3,-1"],
        [" a:0 = [1, \u20131] ; b=(-1, 3, \u22121);"],
        ["a:0=1x-1", "b=-1X3X-1"],
    ],
)
def test_sizes_fill_in_the_open_dimensions_in_the_order_given(texts):
    shapes = sum(map(parse_input_shapes, texts), ())

    assert shapes_by_profile(shapes, parse_dynamic_dims(" 4,5,6; 7, 8, 9;")) == [
        (("a:0", (1, 4)), ("b", (5, 3, 6))),
        (("a:0", (1, 7)), ("b", (8, 3, 9))),
    ]


def test_a_name_may_hold_a_semicolon():
    assert parse_input_shapes("conv/1;conv/2=1x-1") == (("conv/1;conv/2", (1, -1)),)


@given(st.text("01-;,:=x a[]\u2013", max_size=14))
def test_any_text_gives_sound_shapes_or_an_explanation(text):
    for parse in (lambda: [shape for _, shape in parse_input_shapes(text)], lambda: parse_dynamic_dims(text)):
        try:
            assert all(shape and all(size > 0 or size == -1 for size in shape) for shape in parse())
        except InputError as error:
            assert "takes" in str(error)


@pytest.mark.parametrize(
    ("shape", "dims", "message"),
    [
        ("1x-1x-1x3", None, "has a -1. Give its sizes with --dynamic-dims"),
        (None, "4;8", "there is none"),
        ("1x-1x-1x3", "4,4", "2 to 100 profiles, and has 1"),
        ("1x4x-1x3", ";".join(map(str, range(1, 102))), "2 to 100 profiles, and has 101"),
        ("1x-1x-1x3", "4,4;8", "Profile 1 of --dynamic-dims, 8, has 1 size, and --input-shape has 2"),
        ("1x-1x-1x3", "4,4;8,8;4,4", "Profile 2 of --dynamic-dims, 4,4, is the same as profile 0"),
        ("1x-1x-1x3", "4,4;;8,8", "its profile 1 is ''"),
        ("1x-1x-1x3", "4,4;0,8", "sizes from 1.* profile 1 is '0,8'"),
        ("1x4x4x-1", "3;4", r"At shape profile 1 \(4\): .* has the shape NxNxNx3"),
    ],
)
def test_wrong_profiles_are_explained(shape, dims, message):
    with pytest.raises(InputError, match=message):
        profiled(open_cnn(), "cnn.tflite", input_shape=shape, dynamic_dims=dims)


def test_a_hundred_profiles_run(targets):
    b = OnnxBuilder()
    b.Neg(b.input("n"))
    dims = ";".join(map(str, range(1, 101)))
    session = targets("native").load(
        profiled(b.proto().SerializeToString(), "m.onnx", input_shape="-1", dynamic_dims=dims)
    )

    for size in (100, 1, 57):
        assert session.run([np.arange(size, dtype=np.float32)]).outputs[0].tolist() == [-n for n in range(size)]
