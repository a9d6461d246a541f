import json
from dataclasses import replace

import pytest

from nnrig import CheckError, InputError, Rig
from nnrig.checks.profile.budget import Budget, held_to, read_baseline
from nnrig.checks.profile.costs import profile
from nnrig.checks.verify import verify
from nnrig.inputs.amounts import byte_count, time_count
from nnrig.reports import as_json, write_json
from nnrig.samples.arrays import as_samples
from support.generated.builder import Builder, small_cnn
from support.generated.onnx_models import OnnxBuilder, model_of


def three_layers(width):
    b = Builder()
    b.pool(b.conv(b.conv(b.input(1, 8, 8, 4), 4), width, (1, 1)))
    return Rig().load(b.model())


def test_each_layer_has_its_macs_ram_and_flash():
    model = three_layers(40)
    result = model.profile()
    first, second, pool = result.layers

    assert [layer.macs for layer in result.layers] == [64 * 4 * 36, 64 * 40 * 4, 0]
    assert 64 * 40 <= second.ram <= result.ram
    assert (first.flash >= 4 * 36, second.flash >= 40 * 4, pool.flash < 100) == (True, True, True)
    file = model.model.compile("cortex-m4").file
    assert (result.ram, result.flash, result.time_unit) == (file.memory_size, len(file.blob), "nanoseconds")


def test_a_budget_passes_at_its_figure_and_fails_a_byte_below():
    model = three_layers(40)
    ram = model.profile().ram
    model.profile(max_ram=ram)

    with pytest.raises(CheckError, match=f"1 over its budget of {ram - 1:,}. The largest is layer 1 'conv_2d1'"):
        model.profile(max_ram=ram - 1)
    with pytest.raises(CheckError, match=r"(?s)nanoseconds, .* over its budget of 1\..*bytes of flash, .* of 10\."):
        model.profile(max_time=1, max_flash=10)


def test_growth_over_a_baseline_names_the_layer_that_grew(tmp_path):
    saved = as_json(three_layers(8).profile()) | {"time": 10**12}
    (tmp_path / "b.json").write_text(json.dumps(saved, indent=1), "utf-8-sig", newline="\r\n")
    three_layers(8).profile(baseline=tmp_path / "b.json")

    grown = three_layers(40).profile(baseline=tmp_path / "b.json", check=False)

    assert [("layer 1 'conv_2d1' (CONV_2D), from" in line) for line in grown.objections] == [True, True]
    three_layers(40).profile(baseline=tmp_path / "b.json", slack=1000)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time_unit": "cycles"}, "counts cycles .* counts nanoseconds"),
        ({"target": "reference"}, "numpy's time"),
        ({"version": 2}, "format version 2.*Upgrade"),
    ],
)
def test_a_baseline_of_another_kind_is_refused(tmp_path, change, message):
    write_json(tmp_path / "b.json", as_json(three_layers(8).profile()) | change)

    with pytest.raises(InputError, match=message):
        three_layers(8).profile(baseline=tmp_path / "b.json")


def test_a_missing_baseline_says_how_to_make_one(tmp_path):
    with pytest.raises(InputError, match=r"b\.json is missing\. Save one with .*--save-baseline"):
        three_layers(8).profile(baseline=tmp_path / "b.json")


def test_growth_names_a_layer_as_the_table_does_and_says_how_to_accept_it(tmp_path):
    three_layers(8).profile(save_baseline=tmp_path / "b.json")
    grown = three_layers(40).profile()
    grown = replace(
        grown,
        layers=tuple(replace(layer, name="a/Relu;conv2d/Conv2D") for layer in grown.layers),
    )

    summary = held_to(grown, Budget(baseline=read_baseline(tmp_path / "b.json"))).summary()

    assert "layer 1 'conv2d/Conv2D' (CONV_2D)" in summary
    assert summary.count("--save-baseline") == 1


@pytest.mark.parametrize("slack", [-1, float("nan")])
def test_a_slack_that_is_no_allowance_is_refused(slack):
    with pytest.raises(InputError, match="0 or more"):
        three_layers(8).profile(slack=slack)


def test_amounts_take_suffixes_and_separators():
    texts = ["24000", "24,000", "64K", "64 KiB", "1.5mb", "2000"]
    assert [byte_count(text) for text in texts] == [24000, 24000, 65536, 65536, 1572864, 2000]
    assert time_count("2.5M") == 2_500_000
    for text in ("1,5M", "-1", "lots", ""):
        with pytest.raises(InputError, match="is no number of bytes"):
            byte_count(text)


def test_the_command_saves_a_baseline_only_if_it_passes(nnrig, tmp_path):
    (tmp_path / "m.tflite").write_bytes(small_cnn().tflite())

    failed = nnrig("profile", "m.tflite", "--max-flash", "1K", "--save-baseline", "b.json")
    assert (failed.returncode, (tmp_path / "b.json").exists()) == (1, False)
    assert "per MAC" in failed.stdout
    passed = nnrig("profile", "m.tflite", "--save-baseline", "b.json", "--json")
    assert (passed.returncode, json.loads(passed.stdout)) == (0, json.loads((tmp_path / "b.json").read_text()))


@pytest.mark.renode
def test_a_simulator_counts_instructions_that_add_up_to_a_run(targets):
    builder, board = small_cnn(), targets("renode:nucleo-f429zi")

    result = profile(builder.model(), board)

    assert result.time_unit == result.table().headings[3] == "instructions"
    assert result.time == pytest.approx(board.load(builder.model()).run(builder.sample()).time, rel=0.02)


@pytest.mark.renode
def test_an_onnx_convolution_that_is_an_output_is_counted_once_with_its_transposes(targets):
    b, board = OnnxBuilder(), targets("renode:nucleo-f429zi")
    b.conv(b.input(1, 3, 24, 20), 3, 4, 1, 1)
    model = model_of(b.proto())
    samples = as_samples([b.random(1, 3, 24, 20)], model.inputs)

    [verified], result = verify(model, board, samples).layers, profile(model, board, samples)

    assert (result.time, result.macs) == (verified.time, 24 * 20 * 3 * 4)
    whole_run = pytest.approx(board.load(model).run(samples[0]).time, rel=0.02)
    assert result.time == whole_run and result.estimate.total.instructions == whole_run
    assert [layer.estimated_cycles for layer in result.layers] == [result.estimate.total.cycles]
