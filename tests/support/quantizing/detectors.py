"""The figures for Silero VAD and BlazeFace: how often a quantised model decides as the float one does."""

import numpy as np
import onnx
from scipy.special import expit

from nnrig import Rig, quantize
from nnrig.frontends import read_model
from support.generated.onnx_models import OnnxBuilder
from support.quantizing.inputs import crops, speech_frames
from support.quantizing.rival import outputs_of, quantize_with_onnxruntime, rms_errors, session_of

_UNDECIDED = 0.1
"""Where the float model's probability is this near a half, either answer is right."""


def _scored(found, expected):
    """The share of equal decisions, and the RMS error of the probabilities."""
    agrees = ((found > 0.5) == (expected > 0.5))[np.abs(expected - 0.5) > _UNDECIDED]
    return float(agrees.mean()), *rms_errors([found], [expected])


def _listened(path, frames):
    """The probabilities, and the state before each frame, as onnxruntime carries it."""
    session, states, probabilities = session_of(path), [np.zeros((2, 1, 128), np.float32)], []
    for frame in frames:
        probability, state = session.run(None, {"input": frame[None], "state": states[-1]})
        probabilities.append(probability.item())
        states.append(state)
    return np.array(probabilities), np.array(states[:-1])


def voice_contest(corpus, folder):
    """Over 15 seconds of sound, after calibration on 6 others. The state carries on throughout."""
    source, ours, theirs = corpus / "onnx-silero-vad/model.onnx", folder / "ours.onnx", folder / "theirs.onnx"
    calibration, others = (speech_frames(corpus.parent / "samples", *each) for each in ((6, 0), (15, 1)))
    quantize(source, calibration, ours, tie_state="stateN=state")
    quantize_with_onnxruntime(source, [calibration, _listened(source, calibration)[1]], theirs)
    with Rig("native") as rig:
        on_native = rig.load(ours, tie_state="stateN=state").run(others).outputs[0].ravel()
    found = {"onnxruntime": _listened(theirs, others)[0], "nnrig": on_native}
    return {who: _scored(each, _listened(source, others)[0]) for who, each in found.items()}


def _as_onnx(graph):
    """BlazeFace's operators, since onnxruntime's quantiser reads no TFLite. Pictures have their channels first."""
    b, [picture] = OnnxBuilder(), graph.inputs
    names = {picture: b.Transpose(b.input(*picture.shape), perm=[0, 3, 1, 2])}
    for node in graph.nodes:
        x, *others = (names.get(each, each.data) for each in node.given_inputs)
        options, sliding = node.options, {}
        if hasattr(options, "stride"):
            sliding = {"strides": options.stride, "auto_pad": options.padding.replace("SAME", "SAME_UPPER")}
        match node.operator:
            case "CONV_2D":
                y = b.Conv(x, others[0].transpose(0, 3, 1, 2), others[1], **sliding)
            case "DEPTHWISE_CONV_2D":
                y = b.Conv(x, others[0].transpose(3, 0, 1, 2), others[1], group=len(others[1]), **sliding)
            case "MAX_POOL_2D":
                y = b.MaxPool(x, kernel_shape=options.filter, **sliding)
            case "PAD":
                y = b.Pad(x, np.int64(others[0][[0, 3, 1, 2]].T.ravel()))
            case "RESHAPE":
                y = b.Reshape(b.Transpose(x, perm=[0, 2, 3, 1]), node.output.shape)
            case "CONCATENATION":
                y = b.Concat(x, *others, axis=options.axis)
            case name:
                y = getattr(b, name.title())(x, *others)
        names[node.output] = y
    return b.proto(*map(names.get, graph.outputs))


def face_contest(corpus, folder):
    """Over the anchors that the float model gives 5% or more, in 64 pictures; and the RMS error of their boxes."""
    source, twin, theirs = corpus / "blazeface-f16/model.tflite", folder / "float.onnx", folder / "theirs.onnx"
    calibration, others = (crops(corpus.parent / "samples", 64, (128, 128), seed) / 127.5 - 1 for seed in (0, 1))
    onnx.save(_as_onnx(read_model(source)), twin)
    quantize_with_onnxruntime(twin, calibration, theirs)
    ours = quantize(source, calibration, folder / "ours.tflite", io="float").output
    with Rig("native") as rig:
        found = {"onnxruntime": outputs_of(theirs, others), "nnrig": rig.load(ours).run(others).outputs}
    boxes, logits = outputs_of(twin, others)
    likely = expit(logits[..., 0]) >= 0.05
    return {
        who: (*_scored(expit(b[likely]), expit(logits[likely])), *rms_errors([a[likely]], [boxes[likely]]))
        for who, (a, b) in found.items()
    }
