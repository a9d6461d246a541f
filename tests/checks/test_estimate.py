"""The estimate, as `nnrig profile`, `nnrig check` and `make bench` show it. tests/emulator has the timing rules."""

import json
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from nnrig.boards.board import find_board
from nnrig.checks.profile.costs import profile
from nnrig.checks.profile.estimate import can_estimate, estimate_within_limits
from nnrig.emulator import device
from nnrig.harness.rig import Rig
from nnrig.samples.arrays import as_samples
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.paths import source_root
from support.generated.builder import Builder, small_cnn

pytestmark = pytest.mark.slow

MEMORY = "memory = { dtcm_kilobytes = 64, code_cache_kilobytes = 4, data_cache_kilobytes = 16 }"
COST_OF_STEPPING = 300
"""The instructions that running a layer by itself may add. The estimate is of a whole run."""


@pytest.fixture
def model_file(tmp_path):
    (tmp_path / "cnn.tflite").write_bytes(small_cnn().tflite())
    return tmp_path / "cnn.tflite"


def board_with(tmp_path, old, new):
    folder = shutil.copytree(source_root() / "boards/nucleo-f429zi", tmp_path / "my-board")
    (folder / "board.toml").write_text((folder / "board.toml").read_text().replace(old, new))
    return str(folder)


@pytest.mark.renode
def test_a_simulated_board_gets_an_estimate_unasked_whose_instructions_are_renodes(targets):
    builder = small_cnn()
    model, sample = builder.model(), builder.sample()

    result = profile(model, targets("renode:nucleo-f429zi"), as_samples(sample, model.inputs))

    with closing(device.EmulatedDevice("cortex-m4")) as emulated:
        session = DeviceTarget("emulator", emulated).load(model)
        stepped, whole = session.time_layers(sample), session.run(sample).time
    for layer in result.layers:
        # The agent's count includes its own call.
        assert layer.time == pytest.approx(stepped[layer.name], abs=40, rel=0.01)
        assert abs(stepped[layer.name] - result.estimate.layers[layer.name].cost.instructions) < COST_OF_STEPPING
    assert result.estimate.total.instructions == pytest.approx(whole, abs=COST_OF_STEPPING)


def test_profile_and_check_give_the_same_labelled_estimate_for_each_layer(nnrig, model_file):
    asked = (model_file, "--board", "nrf52840-dk")

    profiled = json.loads(nnrig("profile", *asked, "--json").stdout)
    nordic, m7 = json.loads(nnrig("check", *asked, "--board", "nucleo-h743zi", "--json").stdout)["boards"]
    text = nnrig("check", *asked).stdout

    estimate = profiled["estimate"]
    assert nordic["estimate"] == estimate
    assert m7["estimate"]["instructions"] / 2 < m7["estimate"]["cycles"] < estimate["cycles"]
    assert sum(layer["estimated_cycles"] for layer in profiled["layers"]) == estimate["cycles"]
    assert estimate["instructions"] < estimate["cycles"] < 2 * estimate["instructions"]
    assert estimate["milliseconds"] == pytest.approx(estimate["cycles"] / 64_000)
    assert "est. ms" in text and f"{estimate['cycles']:,} cycles" in text and "modelled, not measured" in text


def test_a_dense_layer_waits_once_for_each_flash_line_of_its_weights():
    builder = Builder()
    builder.dense(builder.input(1, 512), 64)

    total = estimate_within_limits(builder.model(), find_board("nucleo-f429zi")).total

    assert total.flash_waits == pytest.approx(512 * 64 / 16 * 5, rel=0.1)


@pytest.mark.parametrize(("rows", "fits"), [(100, True), (140, False)])
def test_an_arena_that_outgrows_dtcm_waits_for_sram(rows, fits):
    builder = Builder()
    builder.pool(builder.input(1, rows, 32, 32), "MAX_POOL_2D", (rows, 1), (rows, 1))

    found = estimate_within_limits(builder.model(), find_board("nucleo-h743zi"))

    # Each line of 32 bytes comes at least once, after five cycles of a bus at half the core's clock.
    assert found.total.ram_waits == 0 if fits else found.total.ram_waits >= rows * 32 * 10
    assert ("for SRAM" in found.summary()) != fits


def test_an_m7_board_that_does_not_describe_its_memory_still_opens(tmp_path):
    board = find_board(board_with(tmp_path, '"cortex-m4"', '"cortex-m7"'))

    assert board.settings.timing.megahertz == 180 and not can_estimate(board)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"cortex-m4"', '"cortex-m7"', "lacks `memory`"),
        ("megahertz = 180", f"megahertz = 180\n{MEMORY}", "a cortex-m4 has no DTCM"),
        ("megahertz = 180", f"megahertz = 180\n{MEMORY.replace('16', '24')}", "'data_cache_kilobytes' is 24"),
        ("line_bytes = 16", "line_bytes = 12", "'line_bytes' is 12"),
        ("megahertz = 180", "megahertz = 0", "'megahertz' is 0"),
    ],
)
def test_a_board_that_cannot_be_modelled_is_refused(nnrig, tmp_path, model_file, old, new, complaint):
    result = nnrig("profile", model_file, "--board", board_with(tmp_path, old, new))

    assert result.returncode == 2 and complaint in result.stderr


def test_the_limit_counts_over_all_layers_and_costs_only_the_estimate(monkeypatch, model_file):
    with Rig("native") as rig:
        whole = rig.load(model_file).profile(board="nucleo-f429zi").estimate.total.instructions
        monkeypatch.setattr(device, "INSTRUCTION_LIMIT", whole - 100)

        with pytest.warns(UserWarning, match="no estimate for nucleo-f429zi.*limit"):
            result = rig.load(model_file).profile(board="nucleo-f429zi")

    assert result.passed and result.layers and not result.estimate


def test_bench_shows_a_change_beside_its_baseline_and_goes_on_past_a_bad_file(tmp_path):
    def bench(*arguments):
        command = [sys.executable, source_root() / "benchmarks/models.py", tmp_path, "--baseline", baseline, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def write_dense(channels):
        builder = Builder()
        builder.dense(builder.input(1, 1000), channels)
        (tmp_path / "my net.TFLITE").write_bytes(builder.tflite())

    baseline = tmp_path / "baseline.json"
    write_dense(20)
    assert bench().returncode == 2
    assert bench("--save").returncode == 0
    saved = baseline.read_text()
    write_dense(40)
    (tmp_path / "bad.onnx").write_text("not a model")

    result = bench()

    before = json.loads(saved)["figures"]["nucleo-f429zi, speed"]["my net.TFLITE"]
    row = next(line for line in result.stdout.splitlines() if line.startswith("my net"))
    _, _, cycles, _, ram, _, flash, old_flash, _ = (
        float(cell.strip("%").replace(",", "")) for cell in row.split()[-9:]
    )
    assert 90 < cycles < 100 and 1000 < ram < 4000
    assert old_flash == before["flash"] and 20_000 <= flash - old_flash < 21_000
    assert result.returncode == 1 and "bad.onnx is left out" in result.stderr
    assert baseline.read_text() == saved


@pytest.mark.corpus
def test_bench_knows_an_mlperf_model_by_its_content_and_sets_it_beside_the_records(corpus, tmp_path):
    shutil.copy(corpus / "anomaly/model.tflite", tmp_path / "any name.tflite")

    command = [sys.executable, source_root() / "benchmarks/models.py", tmp_path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    in_flash, in_ram = (
        [float(cell.strip("%").replace(",", "")) for cell in line.split()[-6:]]
        for line in said.splitlines()
        if line.startswith("anomaly")
    )
    assert (in_flash[1], in_flash[4], in_ram[4]) == (486_000, 327_000, 303_000)
    assert 264_192 / 2 < in_ram[3] < in_ram[0] < in_flash[0] and in_flash[3] < in_flash[0]
    assert in_flash[2] == pytest.approx(100 * (in_flash[0] / 486_000 - 1), abs=0.06)
    assert "STM32H7A3" in said and "For kws; resnet" in said
