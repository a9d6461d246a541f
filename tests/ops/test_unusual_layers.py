"""Forms of the operators without weights that the random families leave out, against answers worked out apart."""

import numpy as np
import onnx.reference
import pytest
from onnx import helper

from nnrig.graph import Graph, Node, Quantization, Tensor
from nnrig.ops.elementwise.conversion import QuantizeOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.movement.joining import ConcatenationOptions
from nnrig.ops.movement.padding import MirrorPadOptions
from nnrig.ops.movement.rearranging import BlockOptions
from nnrig.ops.movement.slicing import StridedSliceOptions
from nnrig.ops.reduction import ArgOptions, ReduceOptions
from nnrig.ops.registry import check_graph
from nnrig.ops.resize import ResizeOptions
from nnrig.targets import Model

NAN, INF = np.nan, np.inf
IMAGE = np.random.default_rng(0).normal(size=(1, 5, 4, 8)).astype(np.float32)


def scaled(scales, zero_points=0, axis=0):
    scales = np.float32(scales).reshape(-1)
    return Quantization(scales, np.broadcast_to(np.int64(zero_points), scales.shape), axis)


@pytest.fixture
def gives(targets):
    """Arrays become inputs, and lists constants. `scales` has the inputs' quantisations, then the output's."""

    def check(operator, operands, expected, options=None, scales=None, tolerance=0):
        *of_inputs, of_output = scales or [None] * (len(operands) + 1)
        tensors = [
            Tensor(f"t{at}", np.shape(each), np.dtype("i4"), data=np.int32(each))
            if isinstance(each, list)
            else Tensor(f"t{at}", each.shape, each.dtype, quantization)
            for at, (each, quantization) in enumerate(zip(operands, of_inputs, strict=True))
        ]
        output = Tensor("out", expected.shape, expected.dtype, of_output)
        inputs = tuple(tensor for tensor in tensors if tensor.data is None)
        graph = Graph("unusual", inputs, (output,), (Node(operator, tuple(tensors), (output,), options),))
        check_graph(graph)
        for target in ("reference", "sanitized", "native"):
            [actual] = targets(target).load(Model(graph)).run([v for v in operands if not isinstance(v, list)]).outputs
            if tolerance:
                np.testing.assert_allclose(actual, expected, 0, tolerance, strict=True, err_msg=target)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True, err_msg=target)

    return check


def by_onnx(operator, *operands, **attributes):
    """Takes and gives NHWC."""
    feeds = {f"x{at}": each for at, each in enumerate(operands) if each is not None}
    names = [f"x{at}" * (each is not None) for at, each in enumerate(operands)]
    evaluator = onnx.reference.ReferenceEvaluator(helper.make_node(operator, names, ["y"], **attributes))
    return evaluator.run(None, feeds | {"x0": operands[0].transpose(0, 3, 1, 2)})[0].transpose(0, 2, 3, 1)


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC", "EDGE", "WRAP"])
def test_a_border_may_be_wider_than_what_it_repeats(gives, mode):
    x, widths = np.arange(6, dtype=np.int16).reshape(1, 2, 3), [[2, 0], [5, 4], [1, 9]]
    gives("MIRROR_PAD", [x, widths], np.pad(x, widths, mode.lower()), MirrorPadOptions(mode))


def test_a_slice_may_have_an_ellipsis_new_axes_and_relative_ends(gives):
    masks = StridedSliceOptions(new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4, offset=True)
    gives("STRIDED_SLICE", [IMAGE, [0, 0, -1, 2], [0, 0, 0, 5], [1, 1, 1, 2]], IMAGE[None, ..., -1, 2:7:2], masks)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_moves_to_space_and_back_in_both_orders(gives, mode):
    spread, options = by_onnx("DepthToSpace", IMAGE, blocksize=2, mode=mode), BlockOptions(2, mode == "CRD")
    gives("DEPTH_TO_SPACE", [IMAGE], spread, options)
    gives("SPACE_TO_DEPTH", [spread], IMAGE, options)


@pytest.mark.parametrize("scales", [(2, 2), (1.7, 0.6), (0.7, 3.1)])
@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_resizing_follows_each_of_onnxs_coordinate_modes(gives, coordinates, scales):
    for mode, rounding in [("linear", "floor"), *(("nearest", r) for r in ("floor", "ceil", "round_prefer_floor"))]:
        attributes = {"mode": mode, "nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
        factors = np.float32([1, 1, *scales])
        expected = by_onnx("Resize", IMAGE, None, factors, **attributes)
        options = ResizeOptions(coordinates=coordinates, rounding=rounding, scales=tuple(factors[2:].tolist()))
        operator = "RESIZE_BILINEAR" if mode == "linear" else "RESIZE_NEAREST_NEIGHBOR"
        gives(operator, [IMAGE, list(expected.shape[1:3])], expected, options, tolerance=1e-5)


def test_a_negative_index_counts_from_the_end(gives):
    gives("GATHER", [np.int8([10, 20, 30]), np.int64([-1, -3, 1])], np.int8([30, 10, 20]), GatherOptions())


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_concatenation_brings_its_inputs_to_the_outputs_scale(gives, dtype):
    parts = [np.array([-100, 3, 100], dtype), np.array([8, -8], dtype)]
    expected = np.clip([-200, 6, 200, 2, -2], np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    gives("CONCATENATION", parts, expected, ConcatenationOptions(), [scaled(2), scaled(0.25), scaled(1)])


def test_quantising_rounds_ties_as_asked_per_channel_and_saturates(gives):
    x = np.float32([[0.5, 1.5, -2.5, INF, NAN], [1, 3, -5, -1e30, 4]])
    scales = [None, scaled([1, 2], [0, 10])]
    gives("QUANTIZE", [x], np.int8([[1, 2, -3, 127, -128], [11, 12, 7, -128, 12]]), None, scales)
    even = np.int8([[0, 2, -2, 127, -128], [10, 12, 8, -128, 12]])
    gives("QUANTIZE", [x], even, QuantizeOptions(ties_to_even=True), scales)
    gives("DEQUANTIZE", [even], np.float32([[0, 2, -2, 127, -128], [0, 4, -4, -276, 4]]), None, scales[::-1])


def test_every_float16_becomes_its_float32(gives):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    gives("DEQUANTIZE", [halves], halves.astype(np.float32))


def test_casting_a_float_is_defined_for_every_value(gives):
    x = np.float32([-2.9, 2.0**40 + 2.0**20, -(2.0**62), 1e30, NAN, -INF])
    gives("CAST", [x], np.int64([-2, 2**40 + 2**20, -(2**62), 0, 0, 0]))


def test_integer_division_is_defined_for_every_pair(gives):
    least = -(2**63)
    a, b = np.int64([7, -7, 7, least, 5]), np.int64([-2, 2, 0, -1, -1])
    gives("DIV", [a, b], np.int64([-3, -3, 0, least, -5]))
    gives("FLOOR_DIV", [a, b], np.int64([-4, -4, 0, least, -5]))
    gives("FLOOR_MOD", [a, b], np.int64([-1, 1, 0, 0, 0]))
    gives("POW", [np.int32([2, -1, 1, 0, 3]), np.int32([-1, -3, -2, 0, 4])], np.int32([0, -1, 1, 1, 81]))


def test_a_quantised_quotient_rounds_when_tiny_and_saturates_at_a_divisor_of_zero(gives):
    a, b = np.int8([1, -1, 0, 5, -5, 0]), np.int8([127, 127, 100, 0, 0, 0])
    gives("DIV", [a, b], np.int8([3, 3, 3, 127, -128, 3]), None, [scaled(1), scaled(1), scaled(1, 3)])


def test_integers_without_a_scale_wrap_around(gives):
    gives("ADD", [np.uint8([200, 1]), np.uint8([100, 1])], np.uint8([44, 2]))
    gives("NEG", [np.int8([-128, 5])], np.int8([-128, -5]))


def test_what_is_not_a_number_spreads(gives):
    x, y = np.float32([1, NAN, 3, NAN, 3]), np.float32([NAN, 2, 3, NAN, 4])
    gives("MAXIMUM", [x, y], np.float32([NAN, NAN, 3, NAN, 4]))
    gives("RELU6", [x], x)
    gives("NOT_EQUAL", [x, y], np.bool([1, 1, 0, 1, 1]))
    gives("LESS_EQUAL", [x, y], np.bool([0, 0, 1, 0, 1]))
    gives("REDUCE_MIN", [x, [0]], np.array(NAN, np.float32), ReduceOptions())
    gives("ARG_MIN", [x, [0]], np.array(1))


def test_the_last_of_equal_extremes_can_win(gives):
    gives("ARG_MAX", [np.int8([[5, 7, 7, 1], [2, 2, 2, 2]]), [1]], np.int64([2, 3]), ArgOptions(last=True))


@pytest.mark.parametrize("value", [-128, 127])
@pytest.mark.parametrize("shape", [(1, 3000, 7), (2, 3001, 1)])
def test_the_mean_of_many_extreme_bytes_does_not_overflow(gives, shape, value):
    x = np.full(shape, value, np.int8)
    gives("MEAN", [x, [1]], x[:, 0], ReduceOptions(), [scaled(1), None, scaled(1)])


def test_relu6_rescales_to_its_output(gives):
    gives("RELU6", [np.int8([-9, 4, 127])], np.int8([-128, -108, -8]), None, [scaled(0.25), scaled(0.05, -128)])
