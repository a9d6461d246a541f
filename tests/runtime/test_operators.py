"""The operators and the functions on tensors, as direct calls."""

from dataclasses import replace

import numpy as np
import pytest

import nnrig.rt as rt
from support.campaign import CAMPAIGN
from support.direct.call import In, Out, call, ffi, lib, make
from support.direct.cases import CASES, calls
from support.direct.draw import KINDS
from support.direct.firmware import make_on_board
from support.generated.builder import Builder
from support.generated.tflite_micro_answer import tflite_micro_outputs

ROUNDS = 500 if CAMPAIGN else 8
cases = pytest.mark.parametrize("name", CASES)


@cases
def test_a_direct_call_agrees_with_numpy(name):
    for each in calls(name, ROUNDS):
        each.check(*make(each))


@pytest.mark.renode
@pytest.mark.parametrize("board", ["nucleo-f429zi", "nucleo-h743zi"][: 2 if CAMPAIGN else 1])
def test_every_direct_call_agrees_with_numpy_on_a_board(board, tmp_path):
    def small(name, kind):
        """All the answers must fit in the board's RAM."""
        return [each for each in calls(name, 8, [kind]) if each.outputs[0].values.nbytes < 700]

    made = [each for name in CASES for kind in KINDS for each in small(name, kind)[: 3 if "conv" in name else 1]]

    for each, answer in zip(made, make_on_board(made, board, tmp_path), strict=True):
        each.check(*answer)


def changed(each, position, value):
    return replace(each, arguments=(*each.arguments[:position], value, *each.arguments[position + 1 :]))


@cases
def test_a_wrong_argument_is_refused_with_the_output_untouched_or_else_is_harmless(name):
    rng, refused = np.random.default_rng(0), 0
    for each in calls(name, ROUNDS // 8):
        for position, given in enumerate(each.arguments):
            if isinstance(given, In):
                others = [
                    given.values[..., :1],
                    given.values.ravel(),
                    np.repeat(given.values, 2, 0),
                    given.values.astype(float),
                ]
                wrong = [
                    None,
                    replace(given, scales=(0.0,)),
                    replace(given, scales=(1.0,) * 99),
                    replace(given, scales=()),
                ]
                wrong += [replace(given, values=values) for values in others]
            elif isinstance(given, list) and isinstance(given[0], int):
                wrong = [None, *([*given[:-2], n, *given[-1:]][-len(given) :] for n in (-9, 0, 2**31 - 1))]
                wrong += [rng.integers(-1, 5, len(given)).tolist()]
            else:
                is_length = isinstance(each.arguments[min(position + 1, len(each.arguments) - 1)], list)
                is_enum = ffi.typeof(getattr(lib, each.function)).args[position].kind == "enum"
                wrong = [0, *[-1] * (not is_enum), *[7, 2**31 - 1] * (not is_length)] if type(given) is int else []
            for attempt in (changed(each, position, value) for value in wrong):
                error, results = make(attempt)
                refused += bool(error)
                for output, result in zip(attempt.outputs, results, strict=True):
                    assert not error or np.array_equal(result, output.values), attempt
    assert refused


def zeros(*shape, dtype="float32", **quantization):
    return Out(np.zeros(shape, dtype), **quantization)


ONES, IMAGE, FILTER = [1, 1, 1, 1], zeros(1, 4, 4, 2), zeros(3, 3, 2, 5)


@pytest.mark.parametrize(
    ("error", "attempt"),
    [
        ("INVALID_PARAMETER", call("add", zeros(2), None, zeros(2))),
        ("SHAPE_MISMATCH", call("add", zeros(3), zeros(3), zeros(2))),
        ("SHAPE_MISMATCH", call("add", zeros(3), zeros(2, 3), zeros(3))),
        ("TYPE_MISMATCH", call("add", zeros(2), zeros(2), zeros(2, dtype="int8"))),
        ("INVALID_QUANT", call("relu", zeros(2, dtype="int8"), zeros(2, dtype="int8", scales=(1.0,)))),
        ("INVALID_QUANT", call("relu", zeros(2), zeros(2, dtype="int8", scales=(1.0,), zeros=(128,)))),
        ("TENSOR_TYPE_UNSUPPORTED", call("exp", zeros(2, dtype="float64"), zeros(2, dtype="float64"))),
        ("INVALID_AXIS", call("reduce_sum", zeros(1), zeros(2, 3), 1, [2], False)),
        ("INVALID_AXIS", call("tensor_concat", zeros(4), 2, [zeros(2), zeros(2)], 1)),
        ("INVALID_ORDER", call("tensor_shuffle", zeros(2, 2), zeros(2, 2), 2, [1, 1])),
        ("INVALID_PARAMETER", call("tensor_slice", zeros(2), zeros(3), 1, [0], [2], [4])),
        ("INVALID_SHAPE", call("matmul", zeros(2, 2), zeros(2, 2, 2), zeros(2, 2), False, False)),
        ("SHAPE_MISMATCH", call("matmul", zeros(2, 2), zeros(2, 3), zeros(2, 2), False, False)),
        ("SHAPE_MISMATCH", call("conv", zeros(1, 3, 2, 5), None, IMAGE, FILTER, None, ONES, 1, 0)),
        ("SHAPE_MISMATCH", call("conv", zeros(1, 2, 2, 5), None, IMAGE, FILTER, zeros(4), ONES, 1, 0)),
        ("INVALID_PARAMETER", call("conv", zeros(1, 2, 2, 5), None, IMAGE, FILTER, None, [1, 0, 1, 1], 1, 0)),
        ("INVALID_PARAMETER", call("conv", zeros(1, 2, 2, 5), None, IMAGE, FILTER, None, ONES, 1, 6)),
        ("INVALID_SHAPE", call("maxpool", zeros(4, 4), zeros(4, 4), ONES, ONES)),
        ("INVALID_PARAMETER", call("resize", zeros(1, 2, 2, 2), IMAGE, 2, False, False)),
    ],
    ids=str,
)
def test_each_mistake_has_its_documented_error(error, attempt):
    assert make(attempt)[0] == getattr(lib, f"NN_ERROR_{error}")


def test_an_operator_respects_open_maps_and_missing_elements():
    x, y, empty = rt.Tensor([1.0]), rt.Tensor([1.0]), rt.Tensor()
    y.mapro()
    lib.nn_tensor_mapwo(x.handle)

    assert {lib.nn_abs(a.handle, b.handle) for a, b in [(y, y), (x, x), (x, empty), (empty, y)]} == {
        lib.NN_ERROR_TENSOR_NO_DATA
    }
    assert lib.nn_abs(x.handle, y.handle) == lib.NN_SUCCESS


def test_only_element_wise_operators_work_in_place():
    x = rt.Tensor([[1, -2], [3, 4]])
    first, shifted = x.view([3]), x.view([3], 4)

    assert rt.ops.multiply(x, x, out=x).array().tolist() == [[1, 4], [9, 16]]
    assert lib.nn_matmul(x.handle, x.handle, x.handle, False, False) == lib.NN_ERROR_INVALID_PARAMETER
    assert lib.nn_abs(shifted.handle, first.handle) == lib.NN_ERROR_INVALID_PARAMETER


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_cache_of_the_stated_size_is_used_even_at_an_odd_address(dtype):
    x, k = (rt.Tensor(np.ones(shape, dtype)) for shape in [(1, 4, 4, 2), (3, 3, 2, 5)])
    size = lib.nn_conv_cache_size(k.handle)
    cache = rt.Tensor(np.zeros(size + 1, np.uint8)).view([size], 1, np.uint8)

    assert (rt.ops.conv(x, k, cache=cache).array() == 18).all()
    assert cache.array().any()


def test_a_product_keeps_its_right_matrix_in_a_cache_that_can_hold_it():
    a, b, out, cache = rt.Tensor([[1, 2]]), rt.Tensor([[3], [4]]), rt.Tensor(shape=(1, 1)), rt.Tensor(shape=(2,))

    assert lib.nn_matmul_cache(out.handle, cache.handle, a.handle, b.handle, False, False) == lib.NN_SUCCESS
    assert (out.array().item(), cache.array().tolist()) == (11, [3, 4])


def quantized(tensor, values):
    scales = np.ravel(np.float32(tensor.scales))
    return rt.Tensor(values).set_quantization(scales, [tensor.zero_point] * len(scales))


@pytest.mark.parametrize("seed", range(6))
def test_int8_calls_give_the_very_bytes_of_tflite_micro(seed):
    builder = Builder(seed)
    x = builder.input(1, 6, 5, 3)
    convolved = builder.conv(x, 3, padding="SAME", activation="RELU6")
    total = builder.add(x, convolved)
    [sample], (_, weights, bias) = builder.sample(), builder.operators[0].inputs
    x, filter = quantized(x, sample), quantized(weights, weights.data.transpose(1, 2, 3, 0).copy())
    first, second = (quantized(tensor, np.zeros(tensor.shape, np.int8)) for tensor in (convolved, total))
    cache = rt.Tensor(shape=(1,)) if seed % 2 else None

    rt.ops.conv(x, filter, bias.data, rt.ops.Activation.ReLU6, cache, padding="SAME", out=first)
    rt.ops.add(x, first, out=second)

    expected = tflite_micro_outputs(builder.tflite(convolved, total), [sample], 2)
    assert [first.array().tolist(), second.array().tolist()] == [each.tolist() for each in expected]


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32"])
def test_argmax_finds_the_first_largest_element(dtype):
    tensor, index, value = rt.Tensor(np.array([[3, 9], [9, 0]], dtype)), ffi.new("int *"), np.zeros(1, dtype)

    assert lib.nn_argmax(tensor.handle, index, ffi.from_buffer(value), value.nbytes) == lib.NN_SUCCESS
    assert (index[0], value[0]) == (1, 9)
    assert (
        lib.nn_argmax(tensor.handle, ffi.NULL, ffi.from_buffer(value), value.nbytes - 1)
        == lib.NN_ERROR_INVALID_PARAMETER
    )


@pytest.mark.parametrize("weight", [127, -128])
@pytest.mark.parametrize("operator", ["linear", "conv"])
def test_a_sum_beyond_32_bits_does_not_wrap(operator, weight):
    def quantized(shape, value, scale, zero):
        return rt.Tensor(np.full(shape, value, np.int8)).set_quantization([scale], [zero])

    depth, ones = 70_000, (1, 1) if operator == "conv" else ()
    x, out = quantized((*ones, 1, depth), 127, 1, -128), quantized((*ones, 1, 1), 0, 2**25, 0)
    getattr(rt.ops, operator)(x, quantized((1, 1, depth, 1) if ones else (1, depth), weight, 1, 0), out=out)

    assert out.array().item() == round(depth * 255 * weight / 2**25)
