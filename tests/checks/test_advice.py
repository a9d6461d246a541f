"""A profile's advice is held against the model that follows it."""

import numpy as np
import pytest

from nnrig import Rig, quantize
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder

BOARD = "nucleo-f429zi"


def change(profile, words):
    [found] = [each for each in profile.changes if words in each.action]
    return found


def saved(before, after):
    return 1 - after.estimate.total.cycles / before.estimate.total.cycles


@pytest.fixture(scope="module")
def quantized(tmp_path_factory):
    folder, b = tmp_path_factory.mktemp("advice"), OnnxBuilder()
    b.conv(b.Relu(b.conv(b.input(1, 3, 20, 28), 3, 8, 3, 3)), 8, 4, 1, 1)
    (folder / "float.onnx").write_bytes(b.proto().SerializeToString())
    np.savez(folder / "samples.npz", input_0=np.random.default_rng(0).random((8, 3, 20, 28), np.float32))

    def profile(**options):
        quantize(folder / "float.onnx", folder / "samples.npz", folder / "int8.onnx", **options)
        return Rig().load(folder / "int8.onnx").profile(board=BOARD)

    profile.float = Rig().load(folder / "float.onnx").profile(board=BOARD)
    return profile


@pytest.mark.slow
def test_optimize_ram_saves_and_costs_what_was_promised():
    b = Builder()
    b.pool(b.conv(b.conv(b.input(1, 24, 24, 4), 32), 4, (1, 1)))
    before, after = (Rig().load(b.model(optimize=goal)).profile(board=BOARD) for goal in ("speed", "ram"))

    promise = change(before, "--optimize ram")

    assert (promise.ram, promise.flash) == (before.ram - after.ram, before.flash - after.flash)
    assert promise.ram > before.ram / 2 and promise.time == pytest.approx(saved(before, after), abs=0.01)
    assert f"- {promise}" in before.summary() and "--optimize ram" not in after.summary()


@pytest.mark.slow
def test_integer_ends_save_what_was_promised(quantized):
    before, after = quantized(), quantized(io="integer")

    promise = change(before, "--io integer")

    assert promise.ram == before.ram - after.ram > 0
    assert promise.time == pytest.approx(saved(before, after), abs=0.02)
    assert "--io integer" not in after.summary()


@pytest.mark.slow
def test_quantising_a_model_or_a_layer_saves_about_what_was_promised(quantized):
    whole, mixed = quantized(), quantized(keep_float=[quantized.float.layers[-1].name])

    assert change(quantized.float, "nnrig quantize").time == pytest.approx(saved(quantized.float, whole), abs=0.2)
    assert "which runs in float" in mixed.summary() and "which runs in float" not in whole.summary()


@pytest.mark.slow
def test_with_a_board_the_estimate_leads_the_table_and_the_summary(quantized):
    profile = quantized.float
    table = profile.table()

    assert table.headings[3:5] == ["est. cycles", "%"] and "nanoseconds" not in table.headings
    assert table.rows[0][4] == pytest.approx(100 * profile.layers[0].estimated_cycles / profile.estimate.total.cycles)
    assert profile.summary().startswith(f"Estimate for {BOARD}")
