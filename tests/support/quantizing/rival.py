"""onnxruntime's static quantiser, set up as its manual advises, and a measure of any quantised model's error."""

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from nnrig import Rig, quantize
from support.quantizing.inputs import ultraface_inputs, yamnet_inputs

onnxruntime.set_default_logger_severity(4)
INPUTS = {"onnx-yamnet": yamnet_inputs, "onnx-ultraface": ultraface_inputs}


def quantize_with_onnxruntime(source, samples, result, weights="QInt8"):
    """QDQ, int8, per channel, min-max ranges, after its own optimiser has folded BatchNorm.

    `samples` is an array, or a list of one for each input.
    """
    model = onnx.load(source)
    stored = {each.name for each in model.graph.initializer}
    given = [each for each in model.graph.input if each.name not in stored]
    del model.graph.input[:]
    model.graph.input.extend(given)
    opset = next(each.version for each in model.opset_import if not each.domain)
    model.ir_version = max(model.ir_version, 7 if weights == "QInt8" else 10)
    raised, prepared = result.with_suffix(".raised"), result.with_suffix(".prepared")
    onnx.save(onnx.version_converter.convert_version(model, max(opset, 13 if weights == "QInt8" else 21)), raised)
    quantization.quant_pre_process(raised, prepared, skip_symbolic_shape=True)
    arrays = samples if isinstance(samples, list) else [samples]
    ranks = [len(each.type.tensor_type.shape.dim) for each in given]
    batches = zip(
        *(each[:, None] if each.ndim == rank else each for each, rank in zip(arrays, ranks, strict=True)), strict=True
    )
    feeds = ({each.name: values for each, values in zip(given, batch, strict=True)} for batch in batches)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    how = {"per_channel": True, "weight_type": quantization.QuantType[weights]}
    quantization.quantize_static(prepared, result, Reader(), quantization.QuantFormat.QDQ, **how)


def session_of(path):
    """With the optimiser off, so that the result does not depend on this CPU's integer instructions."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def outputs_of(path, samples):
    session = session_of(path)
    runs = [session.run(None, {session.get_inputs()[0].name: sample[None]}) for sample in samples]
    return [np.concatenate(each) for each in zip(*runs, strict=True)]


def rms_errors(found, expected):
    return [float(np.sqrt(np.mean(np.square(a - b, dtype=np.float64)))) for a, b in zip(found, expected, strict=True)]


def contest(corpus, name, folder):
    """nnrig's report; and each output's RMS error on 64 new inputs, after calibration on 64 others."""
    source, ours, theirs = corpus / name / "model.onnx", folder / "ours.onnx", folder / "theirs.onnx"
    calibration, others = (INPUTS[name](corpus.parent / "samples", 64, seed) for seed in (0, 1))
    report = quantize(source, calibration, ours)
    quantize_with_onnxruntime(source, calibration, theirs)
    with Rig("native") as rig:
        on_native = rig.load(ours).run(others).outputs
    found = {"onnxruntime": outputs_of(theirs, others), "nnrig": outputs_of(ours, others), "nnrig on native": on_native}
    expected = outputs_of(source, others)
    return report, {who: rms_errors(outputs, expected) for who, outputs in found.items()}
