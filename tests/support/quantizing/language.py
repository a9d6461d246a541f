"""The trained transformer of examples/language: how well it predicts text in float, and after each quantiser."""

import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

from nnrig import Rig, quantize

EXAMPLE = Path(__file__).parents[3] / "examples/language"
_CHARACTERS = runpy.run_path(EXAMPLE / "characters.py")
TIES = _CHARACTERS["TIES"]
RIVALS = {"onnxruntime": None, "onnxruntime, products only": ["MatMul", "Gemm"]}
"""With the operators that each quantises. The second leaves the norms, the softmax and the cache in float."""


def _runs(path, tokens, places):
    """On onnxruntime with its optimiser off: each run's inputs and its scores."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    names = [each.name for each in session.get_inputs()]
    cache = [np.zeros(each.shape, np.float32) for each in session.get_inputs()[2:]]
    for token, place in zip(tokens, places, strict=True):
        feeds = dict(zip(names, (token, place, *cache), strict=True))
        scores, *cache = session.run(None, feeds)
        yield feeds, scores


def _by_onnxruntime(source, calibration, result, **options):
    feeds = (each for each, _ in _runs(source, *calibration))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    quantization.quantize_static(source, result, Reader(), quantization.QuantFormat.QDQ, per_channel=True, **options)


def _contest(folder):
    """For each model: the share of the next characters that it predicts, and its cross-entropy in nats."""
    source, ours, theirs = EXAMPLE / "model.onnx", folder / "ours.onnx", folder / "theirs.onnx"
    steps, cut = _CHARACTERS["steps_of"]((EXAMPLE / "held_out.txt").read_text()), _CHARACTERS["CALIBRATION"]
    calibration, others = [each[:cut] for each in steps], [each[cut:-1] for each in steps]
    found = {"float": [scores for _, scores in _runs(source, *others)]}
    for who, operators in RIVALS.items():
        _by_onnxruntime(source, calibration, theirs, op_types_to_quantize=operators)
        found[who] = [scores for _, scores in _runs(theirs, *others)]
    quantize(source, calibration, ours, tie_state=TIES)
    with Rig("native") as rig:
        [found["nnrig"]] = rig.load(ours, tie_state=TIES).run(others).outputs

    def figures(scores):
        scores = np.reshape(scores, (len(others[0]), -1)).astype(np.float64)
        wanted = steps[0][cut + 1 :][: len(scores)]
        losses = np.log(np.exp(scores).sum(1, keepdims=True)) - np.take_along_axis(scores, wanted, 1)
        return float(np.mean(scores.argmax(1) == wanted.ravel())), float(losses.mean())

    return {who: figures(scores) for who, scores in found.items()}


def print_figures(folder):
    found = _contest(folder)
    for who, (share, loss) in found.items():
        print(f"{'language':15} {who:27} predicts {share:.2%}, cross-entropy {loss:.4f}", flush=True)
    if found["nnrig"][0] < max(found["float"][0] - 0.01, found["onnxruntime"][0]):
        sys.exit("That is over a point below float, or below onnxruntime's quantiser.")
