"""`verify --against`, `run --dump-layers` and `export --self-test`."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from nnrig import CheckError, InputError, Rig
from nnrig.checks.self_test import known_answer
from nnrig.checks.verify import answers
from nnrig.compiler.export import export
from nnrig.ops import reference
from nnrig.samples.arrays import as_samples
from nnrig.toolchain.build import host_compiler
from support.generated import cancelling
from support.generated.builder import Builder, small_cnn
from support.generated.onnx_models import OnnxBuilder, model_of
from support.generated.tflite_micro_answer import tflite_micro_outputs

BUILDER = small_cnn()
INPUTS = np.stack([BUILDER.sample()[0] for _ in range(3)])
OUTPUTS = np.stack([tflite_micro_outputs(BUILDER.tflite(), [sample])[0] for sample in INPUTS])


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.tflite").write_bytes(BUILDER.tflite())
    return Rig(reproducers=None).load(tmp_path / "m.tflite")


def recorded(tmp_path, steps):
    outputs = OUTPUTS.copy()
    outputs.flat[OUTPUTS.argmin()] += steps
    np.savez(tmp_path / "recorded.npz", input_0=INPUTS, output_0=outputs)
    return tmp_path / "recorded.npz"


def test_recorded_outputs_that_are_one_step_off_are_called_rounding(model, tmp_path):
    assert "Each output equals recorded.npz" in model.verify(against=recorded(tmp_path, 0)).summary()
    assert "within 1 step of recorded.npz: that is rounding" in model.verify(against=recorded(tmp_path, 1)).summary()


def test_recorded_outputs_that_are_further_off_fail_unless_allowed(model, tmp_path):
    with pytest.raises(
        CheckError, match=r"differs at layer 8 'softmax8' \(SOFTMAX\): 1 of 15 .* 2 steps, where 1 step"
    ):
        model.verify(against=recorded(tmp_path, 2))
    model.verify(against=recorded(tmp_path, 2), max_steps=2)


@pytest.mark.parametrize("outputs", [OUTPUTS[:2], OUTPUTS.astype(np.float32)])
def test_a_recording_of_something_else_is_refused(model, tmp_path, outputs):
    np.savez(tmp_path / "other.npz", input_0=INPUTS, output_0=outputs)

    with pytest.raises(InputError, match="where the model gives 3 samples of 1x5 int8"):
        model.verify(against=tmp_path / "other.npz")


@pytest.mark.parametrize("name", ["litert", "litert-reference"])
def test_litert_agrees_on_every_layer(model, name):
    assert len(model.verify(against=name).agreement.layers) == len(BUILDER.operators)


def test_an_interpreter_is_faulted_at_its_wrong_layer_and_not_after(model, monkeypatch):
    def interpreter(path, graph, samples):
        for index in range(len(samples)):
            spoilt = {"conv_2d2": np.zeros((1, 9, 7, 8), np.int8)}
            yield {t.name: values for t, values in reference.trace(graph, samples[index], given=spoilt)} | spoilt

    monkeypatch.setitem(answers.INTERPRETERS, "other", interpreter)

    gaps = model.verify(against="other", check=False).agreement.layers

    assert [gap.layer.name for gap in gaps if not gap.passed] == ["conv_2d2"]


def test_a_dump_has_every_layer_in_the_source_models_form(nnrig, tmp_path):
    def ignore_a_channel(weights, biases):
        weights[..., 0] = 0

    b = Builder()
    inner = b.conv(b.input(1, 5, 5, 2), 4)
    b.conv(inner, 3, edit=ignore_a_channel)
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    np.save(tmp_path / "in.npy", sample := b.sample()[0])

    assert nnrig("run", "m.tflite", "-i", "in.npy", "--dump-layers", "layers.npz").returncode == 0

    dump = np.load(tmp_path / "layers.npz")
    assert sorted(dump) == ["conv_2d0", "conv_2d1", "input_0", "output_0"]
    np.testing.assert_array_equal(dump["conv_2d0"], tflite_micro_outputs(b.tflite(inner), [sample])[0], strict=True)


def self_test_result(folder):
    (folder / "main.c").write_text('#include "model.h"\nint main(void) { return model_self_test(model_init()); }\n')
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{folder / 'include'}"]
    subprocess.run([host_compiler(), *flags, *folder.rglob("*.[cS]"), "-lm", "-o", folder / "program"], check=True)
    return subprocess.run([folder / "program"], check=False).returncode


@pytest.mark.slow
def test_an_exports_self_test_passes_until_a_kernel_is_broken(nnrig, tmp_path):
    b = Builder()
    pooled = b.pool(b.input(1, 4, 4, 3), "AVERAGE_POOL_2D")
    real = b.layer("DEQUANTIZE", [pooled], pooled.shape, (), 0, dtype="float32")
    (tmp_path / "m.tflite").write_bytes(b.tflite(b.pool(b.inputs[0]), real))
    assert nnrig("export", "m.tflite", "-o", "out", "--self-test").returncode == 0
    assert self_test_result(tmp_path / "out") == 0

    kernel = tmp_path / "out/runtime/kernels/int8/cells_s8.h"
    kernel.write_text(kernel.read_text().replace("count / 2", "0"))

    assert self_test_result(tmp_path / "out") == 2


@pytest.mark.slow
def test_a_self_test_compares_integers_exactly(tmp_path):
    b = Builder()
    b.pool(b.input(1, 4, 4, 3))
    known = known_answer(b.model())
    wrong = known.lowest[0].copy()
    wrong.flat[-1] ^= 1
    known = replace(known, lowest=[wrong], highest=[wrong])
    export(b.model().compile("cortex-m4").file, tmp_path, self_test=known)

    assert self_test_result(tmp_path) == 1


@pytest.mark.slow
def test_a_self_test_allows_for_rounding_in_sums_and_ties_and_for_no_more(tmp_path):
    b = OnnxBuilder()
    values = cancelling.argmax(b)
    tie = b.nodes[-1].name
    logit = b.MatMul(b.Add(b.inputs[0].name, 100.0), cancelling.balanced(b, 1, 96).T)
    model = model_of(b.proto(tie, logit))
    known = known_answer(model, as_samples([values], model.inputs))
    export(model.compile("cortex-m4").file, tmp_path, self_test=known)
    assert self_test_result(tmp_path) == 0

    known.inputs[0][0, 0] += np.float32(0.5)
    export(model.compile("cortex-m4").file, tmp_path, self_test=known)
    assert self_test_result(tmp_path) == 2
