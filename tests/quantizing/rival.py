"""onnxruntime's static quantiser, set up as its manual advises, and a measure of any quantised model's error."""

import contextlib
import io

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from quantizing.inputs import ultraface_inputs, yamnet_inputs

INPUTS = {"onnx-yamnet": yamnet_inputs, "onnx-ultraface": ultraface_inputs}


def quantize_with_onnxruntime(source, samples, result, method="MinMax"):
    """QDQ, int8, per channel, after its own optimiser has folded BatchNorm."""
    model = onnx.load(source)
    stored = {each.name for each in model.graph.initializer}
    [given] = [each for each in model.graph.input if each.name not in stored]
    del model.graph.input[:]
    model.graph.input.append(given)
    opset = next(each.version for each in model.opset_import if not each.domain)
    model.ir_version = max(model.ir_version, 7)
    raised, prepared = result.with_suffix(".raised"), result.with_suffix(".prepared")
    onnx.save(onnx.version_converter.convert_version(model, max(opset, 13)), raised)
    quantization.quant_pre_process(raised, prepared, skip_symbolic_shape=True)
    feeds = ({given.name: sample[None]} for sample in samples)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    how = {"per_channel": True, "calibrate_method": quantization.CalibrationMethod[method]}
    with contextlib.redirect_stdout(io.StringIO()):
        quantization.quantize_static(prepared, result, Reader(), quantization.QuantFormat.QDQ, **how)


def outputs_of(path, samples):
    """With the optimiser off, so that the result does not depend on this CPU's integer instructions."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    runs = [session.run(None, {session.get_inputs()[0].name: sample[None]}) for sample in samples]
    return [np.concatenate(each) for each in zip(*runs, strict=True)]


def rms_errors(found, expected):
    return [float(np.sqrt(np.mean(np.square(a - b, dtype=np.float64)))) for a, b in zip(found, expected, strict=True)]
