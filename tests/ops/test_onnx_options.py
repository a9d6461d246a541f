"""Options that only ONNX has, of pools, convolutions and recurrent layers, agree with onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from nnrig.frontends import parse_model
from nnrig.targets import Model
from support.generated.layers import pairs

quick = settings(max_examples=settings.default.max_examples // 2)
types = st.sampled_from(["float32", "int8", "uint8", "int16"])


class Layer:
    """One ONNX node. In a quantised type, it stands between DequantizeLinear and QuantizeLinear."""

    def __init__(self, seed, dtype):
        self.rng, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.nodes, self.constants = [], []

    def _constant(self, values):
        self.constants.append(numpy_helper.from_array(np.asarray(values), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def _node(self, operator, inputs, **attributes):
        self.nodes.append(helper.make_node(operator, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _values(self, shape, dtype):
        if dtype == np.float32:
            return self.rng.normal(size=shape).astype(dtype)
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def _form(self, dtype, size, shape=()):
        scales = np.float32(size * 2 ** self.rng.uniform(0, 1, shape) / 2 ** (8 * dtype.itemsize - 1))
        zeros = self._values(shape, dtype) if dtype.itemsize == 1 else np.zeros(shape, dtype)
        return [self._constant(scales), self._constant(zeros)]

    def weights(self, shape, axis=None):
        """With an axis, each channel has a scale and a zero point."""
        if self.dtype == np.float32:
            return self._constant(self._values(shape, self.dtype) / 3)
        dtype = self.dtype if self.dtype.itemsize == 1 else np.dtype(np.int8)
        form = self._form(dtype, 0.1, () if axis is None else shape[axis])
        return self._node("DequantizeLinear", [self._constant(self._values(shape, dtype)), *form], axis=axis or 0)

    def check(self, targets, shape, operator, *others, **attributes):
        is_float = self.dtype == np.float32
        x = "x" if is_float else self._node("DequantizeLinear", ["x", *self._form(self.dtype, 1)])
        y = self._node(operator, [x, *others], **attributes)
        y = y if is_float else self._node("QuantizeLinear", [y, *self._form(self.dtype, 2)])
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        ends = [helper.make_tensor_value_info("x", kind, shape)], [helper.make_tensor_value_info(y, kind, None)]
        graph = helper.make_graph(self.nodes, "layer", *ends, self.constants)
        data = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10).SerializeToString()

        options, sample = onnxruntime.SessionOptions(), self._values(shape, self.dtype)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        [theirs] = onnxruntime.InferenceSession(data, options).run(None, {"x": sample})
        model = Model(parse_model(data, "layer.onnx"))
        assert is_float or "DEQUANTIZE" not in {node.operator for node in model.graph.nodes}
        reference, *kernels = (
            targets(name).load(model).run([sample]).outputs[0] * 1.0 for name in ("reference", "sanitized", "native")
        )
        # TFLite's multiplier for 64-bit sums has 15 bits, which can cost an int16 a second step.
        np.testing.assert_allclose(reference, theirs, 0, 1e-4 if is_float else self.dtype.itemsize)
        for ours in kernels:
            np.testing.assert_allclose(ours, reference, 0, 1e-4 * is_float)


def layers(dtypes=types):
    return st.builds(Layer, st.integers(0, 2**32), dtypes)


@pytest.mark.slow
@settings(max_examples=settings.default.max_examples)
@given(layers(), st.booleans(), pairs(1, 2, 3), pairs(1, 2, 3), pairs(1, 1, 2), st.booleans(), st.data())
def test_pools_with_ceil_mode_counted_padding_and_dilation(targets, layer, average, filter, stride, gaps, ceil, data):
    pads = [data.draw(st.integers(0, size - 1)) for size in filter * 2]
    how = {"kernel_shape": filter, "strides": stride, "dilations": gaps, "pads": pads, "ceil_mode": ceil}
    how |= {"count_include_pad": data.draw(st.booleans())} if average else {}
    layer.check(targets, (2, 3, *data.draw(pairs(5, 6, 7, 8))), "AveragePool" if average else "MaxPool", **how)


@pytest.mark.slow
@quick
@given(layers(), st.integers(1, 3), st.integers(1, 3), pairs(2, 3, 4), pairs(1, 2, 3), pairs(1, 2), st.data())
def test_transposed_convolutions_with_groups_dilation_and_any_padding(
    targets, layer, groups, depth, filter, stride, gaps, data
):
    pads = data.draw(st.lists(st.integers(0, 2), min_size=4, max_size=4))
    spare = [data.draw(st.integers(0, step - 1)) for step in stride]
    how = {"group": groups, "strides": stride, "dilations": gaps, "pads": pads, "output_padding": spare}
    weights = layer.weights((groups * depth, data.draw(st.integers(1, 5)), *filter))
    layer.check(targets, (1, groups * depth, 4, 5), "ConvTranspose", weights, **how)


@pytest.mark.slow
@quick
@given(layers(), st.integers(1, 3), st.integers(1, 5), st.integers(1, 3), pairs(1, 2, 3), pairs(1, 4))
def test_convolutions_with_a_zero_point_for_each_channel(targets, layer, groups, depth, each, filter, size):
    weights = layer.weights((groups * each, depth, *filter), axis=0)
    shape = (1, groups * depth, *np.add(filter, size).tolist())
    layer.check(targets, shape, "Conv", weights, group=groups, pads=[2, 0, 1, 3])


@pytest.mark.parametrize(("operator", "gates", "functions"), [("GRU", 3, 2), ("LSTM", 4, 3)])
@quick
@given(layer=layers(st.just("float32")), units=st.integers(1, 20), reverse=st.booleans(), data=st.data())
def test_recurrent_layers_with_other_activations_and_clips(
    targets, operator, gates, functions, layer, units, reverse, data
):
    names = [data.draw(st.sampled_from(["Sigmoid", "Tanh", "Relu"][: 3 if index else 1])) for index in range(functions)]
    how = {"hidden_size": units, "direction": "reverse" if reverse else "forward", "activations": names}
    how |= data.draw(st.sampled_from([{}, {"clip": 0.6}]))
    how |= {"linear_before_reset": data.draw(st.booleans())} if operator == "GRU" else {}
    weights = map(layer.weights, [(1, gates * units, 5), (1, gates * units, units), (1, 2 * gates * units)])
    layer.check(targets, (3, 2, 5), operator, *weights, **how)
