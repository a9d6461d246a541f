"""A profile's advice is compared with the model that follows it."""

import numpy as np
import pytest

from nnrig import Rig, quantize
from nnrig.boards.board import find_board
from nnrig.checks.profile import estimate as estimating
from nnrig.errors import UnsupportedError
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder, model_of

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
def test_a_model_with_a_table_of_one_row_gets_an_estimate_and_advice():
    b = OnnxBuilder()
    features = b.conv(b.Relu(b.conv(b.input(1, 2, 12, 12), 2, 16, 3, 3)), 16, 2, 1, 1)
    model = model_of(b.proto(features, b.Gather(b.random(1, 4), b.input(9, dtype=np.int64))))

    assert change(Rig().load(model).profile(board=BOARD), "--optimize ram").ram > 0
    assert estimating.estimate_within_limits(model, find_board(BOARD)).total.cycles > 0


@pytest.mark.slow
def test_a_change_that_takes_too_long_to_estimate_gets_the_rough_figure(monkeypatch):
    b = Builder()
    b.pool(b.conv(b.conv(b.input(1, 24, 24, 4), 32), 4, (1, 1)))
    model, estimate = b.model(), estimating.estimate
    fastest = model.compile("cortex-m4").file.blob

    def within_a_limit(compiled, *others):
        if compiled.file.blob != fastest:
            raise UnsupportedError("The model takes too many instructions.")
        return estimate(compiled, *others)

    monkeypatch.setattr(estimating, "estimate", within_a_limit)
    profile = Rig().load(model).profile(board=BOARD)

    assert profile.estimate and profile.changes == Rig().load(model).profile().changes != ()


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
