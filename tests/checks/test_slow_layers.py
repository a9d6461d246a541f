import json
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.slow_layers import slow_layers
from nnrig.kernels import registry
from nnrig.kernels.record import Kernel
from support.generated.builder import Builder, small_cnn
from support.generated.every_family import FAMILIES
from support.generated.typed import TypedBuilder


def with_a_kernel_that_refuses(operator, share):
    """One more record for the operator, which would take this share of the cycles of the fastest."""
    others = [each for each in registry.KERNELS if operator in each.operators and not (each.needs or each.then)]

    def cycles(node):
        return share * min(each.cycles(node) for each in others if each.takes(node) and not each.refusal(node))

    refusing = Kernel("dream", (operator,), None, cycles, 0, refusal=lambda node: "its stride is over 2")
    return patch.object(registry, "KERNELS", [*(each for each in registry.KERNELS if not each.then), refusing])


def two_convolutions():
    b = Builder()
    b.conv(b.conv(b.input(1, 8, 8, 4), 8, (1, 1)), 16, (1, 1))
    return b


def test_refused_layers_are_listed_by_what_they_lose():
    with with_a_kernel_that_refuses("CONV_2D", 0.1):
        layers = slow_layers(two_convolutions().model(), "cortex-m4")

    assert [(each.name, each.fast_kernel) for each in layers] == [("conv_2d1", "dream"), ("conv_2d0", "dream")]
    assert [each.cycles / each.fast_cycles for each in layers] == pytest.approx([10, 10], rel=0.02)
    assert sum(each.share for each in layers) == pytest.approx(0.9, abs=0.01)
    assert layers[0].reason == "its stride is over 2" and "stride of 1" in layers[0].advice


@pytest.mark.parametrize("optimize", ["speed", "flash"])
def test_a_small_loss_is_not_listed_nor_a_kernel_that_was_chosen_to_save_memory(optimize):
    with with_a_kernel_that_refuses("CONV_2D", 0.6):
        assert slow_layers(two_convolutions().model(optimize=optimize), "cortex-m4") == []


def test_a_layer_that_runs_as_another_operator_is_listed_as_itself():
    b = TypedBuilder("int8", 0, False)
    b.transposed(b.input(1, 6, 6, 16), 8, filter=(3, 3), stride=(2, 2), padding="SAME", spare=(0, 0))

    with with_a_kernel_that_refuses("CONV_2D", 0.1):
        [layer] = slow_layers(b.model(), "cortex-m4")

    assert (layer.operator, layer.fast_kernel) == ("TRANSPOSE_CONV", "dream")


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 2)
@given(st.one_of([family for family, _ in FAMILIES.values()]))
def test_every_record_can_say_what_a_layer_that_it_refuses_would_cost(builder):
    refusing = [replace(each, refusal=lambda *nodes: "no") for each in registry.KERNELS]

    with patch.object(registry, "KERNELS", [*registry.KERNELS, *refusing]):
        layers = slow_layers(builder.model(), "cortex-m4")

    assert all(layer.cycles > layer.fast_cycles and 0 <= layer.share <= 1 for layer in layers)


def test_check_names_a_slow_layer_and_still_succeeds(nnrig, tmp_path):
    b = Builder()
    pooled = b.pool(b.input(1, 16, 16, 8), "AVERAGE_POOL_2D")
    b.operators[-1].outputs[0] = replace(pooled, scales=3 * pooled.scales)
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    (tmp_path / "m.nnm").write_bytes(b.model().compile("cortex-m4").file.blob)

    text = nnrig("check", "m.tflite")
    [layer] = json.loads(nnrig("check", "m.tflite", "--json").stdout)["slow_layers"]

    said = " ".join(text.stdout.split())
    assert text.returncode == 0 and layer["reason"] == "its output has another scale"
    assert all(layer[key] in said for key in ("name", "operator", "reason", "advice"))
    assert json.loads(nnrig("check", "m.nnm", "--json").stdout)["slow_layers"] is None
    assert slow_layers(small_cnn().model(), "cortex-m4") == []
