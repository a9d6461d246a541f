"""nnrig.rt's tensors and operators, used as a Python program would."""

import gc
import weakref

import numpy as np
import pytest

import nnrig.rt as rt

rng = np.random.default_rng(0)


def test_a_result_is_made_once_and_then_reused():
    values, result = rng.random(100) - 0.5, None

    result = first = rt.ops.relu(values, out=result)
    result = rt.ops.relu(-values, out=result)

    assert result is first and result.time > 0
    np.testing.assert_allclose(result.array(), np.maximum(-values, 0), 1e-6)


def test_float64_arrays_are_operands():
    left, right = rng.random((3, 4)), rng.random((4, 2))

    product = rt.ops.matmul(left, right)

    assert np.allclose(left @ right, product.array()) and product.dtype == np.float32
    assert str(product) == str(product.array())


def test_a_map_shows_and_changes_the_elements():
    tensor, news = rt.Tensor(shape=(3, 4)), rng.random((3, 4)).astype(np.float32)
    tensor.fill(2.5)

    assert (tensor.map() == 2.5).all()
    tensor.unmap()
    tensor.map(True)[:] = news
    tensor.unmap()

    assert (tensor.array() == news).all()
    assert (tensor.shape, tensor.dims, tensor.volume(), tensor.element_size(), tensor.size()) == ((3, 4), 2, 12, 4, 48)
    assert (tensor.ntype, tensor.engine_name(), tensor.engine_version(), tensor.sync()) == (11, None, None, None)


def test_a_map_that_reads_allows_no_write():
    tensor = rt.Tensor([1, 2])

    assert not tensor.mapro().flags.writeable
    for attempt in (tensor.maprw, lambda: tensor.fill(0), rt.Tensor().array):
        with pytest.raises(rt.TensorNoDataError):
            attempt()


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint16", "int64", "bool"])
def test_memory_is_shared_both_ways_and_lives_as_long_as_any_view(dtype):
    array = np.ones((2, 3), dtype)
    alive, tensor = weakref.ref(array), rt.Tensor(array, shape=(3, 2))
    assert np.shares_memory(array, np.asarray(tensor))
    last = tensor.view([2], 4 * array.itemsize, dtype).map()

    del array, tensor
    gc.collect()
    assert alive() is not None and last.tolist() == [1, 1]
    del last
    assert alive() is None


def test_an_array_that_cannot_be_shared_is_copied():
    fixed = np.broadcast_to(np.float32(1), (2,))

    rt.Tensor(fixed).fill(3)

    assert fixed.tolist() == [1, 1]
    assert rt.Tensor(np.arange(6, dtype=">i2").reshape(2, 3).T).array().tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_borrowed_handle_keeps_the_elements_alive():
    array = np.ones(3, np.float32)
    alive, borrower = weakref.ref(array), rt.Tensor(wrap=rt.Tensor(array).handle)

    del array
    gc.collect()

    assert alive() is not None and borrower.array().tolist() == [1, 1, 1]


def test_numbers_beyond_the_type_saturate_as_they_do_in_a_copy():
    assert rt.Tensor([[300, -300, np.nan, 2.9]], dtype=np.int8).array().tolist() == [[127, -128, 0, 2]]
    assert rt.Tensor(np.int64([-1, 256]), dtype=np.uint8).array().tolist() == [0, 255]


@pytest.mark.parametrize(("scales", "zeros"), [([2], [3]), ([1, 10], [3]), ([2], [3, -4]), ([1, 10], [3, -4])])
@pytest.mark.parametrize(
    ("move", "on_reals"),
    [
        (rt.Tensor, lambda x: x),
        (lambda t: t.reshape((1, 2, 2, 1)) and t, lambda x: x.reshape(1, 2, 2, 1)),
        (lambda t: t.reshape((2, 2)) and t, lambda x: x.reshape(2, 2)),
        (lambda t: t.shuffle([1, 2, 0]), lambda x: x.transpose(1, 2, 0)),
        (lambda t: t.slice([1], [1]), lambda x: x[:, 1:]),
        (lambda t: t.slice([0], [1]), lambda x: x[1:]),
        (lambda t: t.pad([1, 2], [0, 1]), lambda x: np.pad(x, [(1, 0), (2, 1), (0, 0)])),
    ],
)
def test_moved_integers_stand_for_what_they_stood_for(scales, zeros, move, on_reals):
    steps = np.int8([1, 2, 5, 7]).reshape(2, 2, 1)
    reals = (steps - np.c_[zeros]) * np.c_[scales]

    moved = move(rt.Tensor(steps).set_quantization(scales, zeros, 1))

    assert moved.dequantize().array().tolist() == on_reals(reals).tolist()


def by_row():
    return rt.Tensor(np.int8([[1, 2], [3, 4]])).set_quantization([1, 10], axis=0)


X, K = np.float32(rng.normal(size=(2, 5, 6, 3))), np.float32(rng.normal(size=(1, 1, 3, 4)))
M, W = X[0, 0], K[0, 0]
ops, Activation = rt.ops, rt.ops.Activation


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda: ops.subtract(M[:, :1], M[0]), M[:, :1] - M[0]),
        (lambda: ops.divide(ops.add(M, 1), 2), (M + 1) / 2),
        (lambda: ops.log(ops.exp(ops.sqrt(ops.abs(M)))), np.sqrt(abs(M))),
        (lambda: ops.rsqrt(M * M, 1), (M * M + 1) ** -0.5),
        (lambda: ops.matmul(M, M, transpose_a=True), M.T @ M),
        (lambda: ops.dense(M, W, W[0], Activation.Tanh), np.tanh(M @ W + W[0])),
        (lambda: ops.linear(M, W.T, activation=Activation.ReLU), np.maximum(M @ W, 0)),
        (lambda: ops.conv(X, K, strides=(1, 2, 2, 1), padding="SAME"), X[:, ::2, ::2] @ W),
        (lambda: ops.conv(X, K, padding=(0, 0, 1, 0, 0, 0, 0, 0)), np.pad(X @ W, [(0, 0), (1, 0), (0, 0), (0, 0)])),
        (lambda: ops.transpose_conv(X @ W, K), X @ W @ W.T),
        (lambda: ops.maxpool(X, (1, 5, 6, 1)), X.max((1, 2), keepdims=True)),
        (lambda: ops.avgpool(X, (1, 1, 2, 1), (1, 1, 2, 1)), (X[:, :, ::2] + X[:, :, 1::2]) / 2),
        (lambda: ops.reduce_sum(X), [X.sum()]),
        (lambda: ops.reduce_mean(X, (1, -2), keepdims=True), X.mean((1, 2), keepdims=True)),
        (lambda: ops.reduce_product(ops.reduce_min(ops.reduce_max(X, 0), [0]), [1]), X.max(0).min(0).prod(1)),
        (lambda: ops.sigmoid(ops.sigmoid_fast(M)), 1 / (1 + np.exp(-1 / (1 + abs(M))))),
        (lambda: ops.softmax(ops.tanh(ops.relu6(M[:, :1]))), np.ones((6, 1))),
        (lambda: ops.prelu(ops.leaky_relu(M, 0.5), [3]), np.where(M < 0, 1.5 * M, M)),
        (lambda: ops.swish([-4, 1]), [0, 2 / 3]),
        (lambda: ops.batchnorm(M, M[0], [3], epsilon=1), (M - M[0]) / 2),
        (lambda: ops.concat([M, M[:, :1]], -1), np.hstack([M, M[:, :1]])),
        (lambda: ops.resize(X, (10, 6)), X.repeat(2, 1)),
        (lambda: rt.Tensor(X).shuffle([0, 3, 1, 2]), X.transpose(0, 3, 1, 2)),
        (lambda: rt.Tensor(X).slice([1, -1], [2, 0], [4, 1]), X[:, 2:4, :, :1]),
        (lambda: rt.Tensor(M).pad([1, 0], [0, 2], 9), np.pad(M, [(1, 0), (0, 2)], constant_values=9)),
        (lambda: rt.Tensor(M).quantize("int32", axis=1).slice([1], [1]).shuffle([1, 0]).dequantize(), M[:, 1:].T),
        (lambda: ops.add(rt.Tensor(np.int8([4, 6])).set_quantization(0.5, 2), [1, 1]), [2, 3]),
    ],
)
def test_an_operator_makes_an_output_of_the_right_shape(compute, expected):
    np.testing.assert_allclose(compute().array(), np.float32(expected), 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: rt.Tensor(shape=(1, 1, 1, 1, 1)), rt.Error, "up to 4 dimensions"),
        (lambda: rt.Tensor([[1], [1, 2]]), rt.Error, "inhomogeneous"),
        (lambda: rt.Tensor(wrap=0), rt.Error, "NULL"),
        (lambda: rt.Tensor([1, 2]).pad([1, 5], [0, 0]), rt.Error, "no such axis"),
        (lambda: rt.Tensor(M).pad([1], [1], out=M), rt.Error, "takes a Tensor"),
        (lambda: rt.Tensor(M).quantize(out=M), rt.Error, "takes a Tensor"),
        (lambda: rt.Tensor(X[:1]).load_image(b"junk", -1), rt.Error, "no ImageProc"),
        (lambda: by_row().set_quantization([1, 2], axis=-3), rt.Error, "axis is not valid"),
        (lambda: by_row().set_quantization([1, 2, 3]), rt.Error, "3 scales"),
        (lambda: by_row().reshape((4,)), rt.Error, "quantisation"),
        (lambda: ops.concat([by_row(), by_row()], 0), rt.Error, "2 scales"),
        (lambda: rt.Tensor(shape=(2**40,)), rt.Error, "32 bits"),
        (lambda: rt.Tensor(np.zeros(0)), rt.Error, "none of them empty"),
        (lambda: rt.Tensor(shape=(2,), dtype=np.complex64), rt.TensorTypeUnsupportedError, "complex64"),
        (lambda: rt.Tensor(["text"]), rt.TensorTypeUnsupportedError, "not supported"),
        (lambda: rt.Tensor(M).reshape((5, -1)), rt.Error, r"6x3 float32 to \[5, -1\]"),
        (lambda: rt.Tensor(M).copy_from([1, 2]), rt.Error, "do not agree"),
        (lambda: rt.Tensor(M).shuffle([0, 2]), rt.Error, "order"),
        (lambda: rt.Tensor(M).slice([0, 1], [0]), rt.Error, "2 integers"),
        (lambda: rt.Tensor(M).view([19]), rt.Error, "do not agree"),
        (lambda: rt.Tensor(X[:1]).load_image(b"junk"), rt.Error, "damaged"),
        (lambda: ops.add(M, M.T), rt.Error, "add of 6x3 float32, 3x6 float32"),
        (lambda: ops.relu(M, out=M), rt.Error, "takes a Tensor"),
        (lambda: ops.relu(rt.Tensor()), rt.TensorNoDataError, "no elements"),
        (lambda: ops.conv(X, K, strides=(1,)), rt.Error, "4 integers"),
        (lambda: ops.conv(M, K), rt.Error, "four dimensions"),
        (lambda: ops.maxpool(X, (1, 9, 9, 1)), rt.Error, "do not agree"),
        (lambda: ops.reduce_sum(M, [2]), rt.Error, "axis"),
        (lambda: ops.concat([], 0), rt.Error, "no tensors"),
        (lambda: rt.Engine().load("absent.so"), rt.Error, "absent.so"),
    ],
)
def test_a_mistake_is_an_exception_that_names_it(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()
