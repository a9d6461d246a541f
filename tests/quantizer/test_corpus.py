"""Public float models, quantised."""

import numpy as np
import onnx
import pytest

from nnrig import quantize
from nnrig.checks.verify import verify
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import onnxruntime_outputs
from support.generated.tflite_micro_answer import tflite_micro_runs
from support.quantizing.detectors import voice_contest
from support.quantizing.errors import one_by_one, relative_error
from support.quantizing.inputs import crops
from support.quantizing.resnet import modelled_cycles, quantized_resnet
from support.quantizing.rival import contest

pytestmark = pytest.mark.corpus


@pytest.mark.slow
def test_the_defaults_err_no_more_than_onnxruntimes_quantiser(corpus, tmp_path):
    """`make quantize-figures` holds the same for UltraFace, which takes a minute."""
    report, errors = contest(corpus, "onnx-yamnet", tmp_path)

    assert {layer.type for layer in report.layers[1:]} == {"int8"} and not report.notes
    np.testing.assert_array_less(errors["nnrig"], errors["onnxruntime"])
    np.testing.assert_array_less(errors["nnrig on native"], errors["onnxruntime"])


@pytest.mark.long
@pytest.mark.slow
def test_silero_vad_decides_as_in_float_with_a_tenth_of_onnxruntimes_error(corpus, tmp_path):
    found = voice_contest(corpus, tmp_path)

    assert found["nnrig"][0] > 0.99 and found["nnrig"][1] < found["onnxruntime"][1] / 10


@pytest.mark.renode
def test_the_float_resnet_verifies_on_a_board_and_is_as_fast_as_the_published_int8_one(corpus, tmp_path, targets):
    path = quantized_resnet(corpus, tmp_path)
    model = Model.read(path)
    samples = as_samples([crops(corpus.parent / "samples", 1, (32, 32), seed=1)], model.inputs)
    result = verify(model, targets("renode:nucleo-f429zi"), samples)

    assert result.passed, result.summary()
    assert modelled_cycles(path) <= 1.1 * modelled_cycles(corpus / "resnet/model.tflite")


@pytest.mark.parametrize(
    ("name", "scheme", "most"),
    [
        ("anomaly-f32", "int8", 0.02),
        ("anomaly-f32", "16x8", 0.01),
        ("blazeface-f16", "16x8", 0.05),
        ("kws-hybrid", "int8", 0.02),
        ("lstm-f32", "int8", 0.05),
        ("resnet-f32", "16x8", 0.05),
        ("onnx-conv1d", "int8", 0.03),
        ("onnx-conv1d", "16x8", 0.01),
        ("onnx-ultraface", "int8", 0.01),
        ("onnx-silero-vad", "16x8", 0.1),
    ],
)
def test_a_model_stays_near_its_recorded_answers_in_its_own_runtime(corpus, tmp_path, targets, name, scheme, most):
    [source], vectors = (corpus / name).glob("model.*"), np.load(corpus / name / "vectors.npz")
    inputs = [vectors[key][:4] for key in sorted(vectors) if key.startswith("input_")]
    path = quantize(source, inputs, tmp_path / source.name, scheme=scheme, io="float").output

    runs, model = one_by_one(inputs), Model.read(path)
    if source.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
        answers = [[onnxruntime_outputs(onnx.load(path), each) for each in runs]]
    else:
        answers = [interpreter(path.read_bytes(), runs) for interpreter in (litert_runs, tflite_micro_runs)]
    for found in answers:
        assert relative_error([outputs[0] for outputs in found], vectors["output_0"][:4]) < most
    assert verify(model, targets("native"), as_samples(runs[0], model.inputs)).passed
