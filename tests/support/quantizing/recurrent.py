"""The figures for a trained GRU and a trained LSTM, each as PyTorch exports it and as Keras converts it."""

from pathlib import Path

import numpy as np
import onnx
from sklearn.datasets import load_digits

from nnrig import Rig, quantize
from support.generated.keras_loops import Keras
from support.generated.onnx_models import OnnxBuilder
from support.quantizing.rival import outputs_of, quantize_with_onnxruntime

STEPS, TRAINING, CALIBRATION = 16, 1200, 100
"""The first two are those of train_recurrent.py."""
_ONNX_GATES = {"GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}
_KERAS_GATES = {"GRU": [1, 0, 2], "LSTM": [0, 1, 2, 3]}


def _parameters(name, gates):
    """Both matrices and both biases, with the gates in this order; then the dense layer's."""
    with np.load(Path(__file__).with_name("trained_recurrent.npz")) as file:
        found = [file[f"{name}{at}"].astype(np.float32) for at in range(6)]
    return *(each.reshape(len(gates), -1, *each.shape[1:])[gates].reshape(each.shape) for each in found[:4]), *found[4:]


def _as_onnx(name):
    (weights, recurrent, *biases, head, offsets), b = _parameters(name, _ONNX_GATES[name]), OnnxBuilder()
    x = b.Transpose(b.input(1, STEPS, weights.shape[1]), perm=[1, 0, 2])
    attributes = {"hidden_size": recurrent.shape[1]} | ({"linear_before_reset": 1} if name == "GRU" else {})
    _, last = getattr(b, name)(x, weights[None], recurrent[None], np.hstack(biases)[None], outputs=2, **attributes)
    b.Gemm(b.Squeeze(last, [0]), head, offsets, transB=1)
    return b.proto()


class _TrainedKeras(Keras):
    def __init__(self, name):
        weights, recurrent, bias, recurrent_bias, *head = _parameters(name, _KERAS_GATES[name])
        super().__init__(STEPS, depth=weights.shape[1])
        self._layers = iter([(weights, bias), (recurrent, recurrent_bias), head])
        states = self.states(1 + (name == "LSTM"), recurrent.shape[1])
        self.data = self.tflite(self.dense(self.loop(getattr(self, name.lower()), self.input, states)[1], 10))

    def dense(self, x, units):
        operands = (self.constant(each, np.float32) for each in next(self._layers))
        return self.apply("FULLY_CONNECTED", x, *operands, like=self.tensor((1, units)))


def recurrent_contest(name, folder):
    """Each contestant's accuracy and the RMS error of its logits. onnxruntime leaves the recurrent layer in float."""
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    sequences, labels = np.float32(digits.data[order] / 16).reshape(len(order), STEPS, -1), digits.target[order]
    calibration, others = sequences[:CALIBRATION], sequences[TRAINING:]
    onnx.save(_as_onnx(name), source := folder / "float.onnx")
    (loop := folder / "float.tflite").write_bytes(_TrainedKeras(name).data)
    quantize_with_onnxruntime(source, calibration, theirs := folder / "theirs.onnx")
    found = {"float": outputs_of(source, others)[0], "onnxruntime": outputs_of(theirs, others)[0]}
    with Rig("native") as rig:
        for who, path, axis in (("nnrig", source, 1), ("nnrig, from Keras", loop, 2)):
            report = quantize(path, np.expand_dims(calibration, axis), path.with_stem("ours"), io="float")
            assert all(layer.type == "int8" for layer in report.layers if layer.operator in (name, "WHILE"))
            found[who] = rig.load(report.output).run(np.expand_dims(others, axis)).outputs[0].reshape(len(others), -1)
    return {
        who: (np.mean(each.argmax(axis=1) == labels[TRAINING:]), np.sqrt(np.mean(np.square(each - found["float"]))))
        for who, each in found.items()
    }
