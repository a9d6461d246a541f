import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler.footprint import flash_size, ram_size
from nnrig.errors import UnsupportedError
from nnrig.nnm.reader import kernel_name
from support.generated.builder import Builder
from support.generated.layers import networks
from support.generated.typed import TypedBuilder


def separable_network():
    b = Builder()
    b.dense(b.conv(b.depthwise(b.conv(b.input(1, 10, 10, 8), 200, (1, 1)), stride=(2, 2)), 16, (1, 1)), 40)
    return b


def compiled(**options):
    return separable_network().model(**options).compile("cortex-m4").file


@pytest.mark.slow
@pytest.mark.parametrize(("option", "size"), [("ram_budget", ram_size), ("flash_budget", flash_size)])
def test_the_least_that_a_refusal_names_fits_and_one_byte_less_does_not(option, size):
    with pytest.raises(UnsupportedError) as refusal:
        compiled(**{option: 100})
    least = int(re.search(r"needs at least ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))

    assert size(compiled(**{option: least})) == least
    with pytest.raises(UnsupportedError):
        compiled(**{option: least - 1})


def test_spare_ram_holds_the_weights():
    usual, generous = compiled(), compiled(ram_budget=1 << 20)

    assert generous.arena_size - usual.arena_size > 8 * 200 + 9 * 200 + 200 * 16


def test_a_little_less_flash_gives_up_only_some_fast_kernels():
    file = compiled(flash_budget=flash_size(compiled()) - 1)

    assert {"conv_panel_s8", "depthwise_small_s8"} <= set(map(kernel_name, file.kernels))


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(networks(), st.integers(0, 6000))
def test_any_ram_budget_is_kept_and_changes_no_value(targets, builder, spare):
    budget = ram_size(builder.model(optimize="ram").compile("host").file) + spare
    model = builder.model(ram_budget=budget)

    result = verify(model, targets("native"))

    assert ram_size(model.compile("host").file) <= budget
    assert not result.first_difference, result.summary()


def test_with_both_budgets_the_least_flash_that_a_refusal_names_fits():
    ram = ram_size(compiled(optimize="ram"))
    with pytest.raises(UnsupportedError) as refusal:
        compiled(ram_budget=ram, flash_budget=100)
    least = int(re.search(r"needs at least ([\d,]+) bytes of flash", str(refusal.value))[1].replace(",", ""))

    assert flash_size(compiled(ram_budget=ram, flash_budget=least)) <= least
    with pytest.raises(UnsupportedError):
        compiled(ram_budget=ram, flash_budget=least - 1)


@pytest.mark.parametrize("kind", ["float32", "hybrid", "16x8"])
def test_the_goal_flash_never_takes_more_flash_than_speed(kind):
    b = TypedBuilder(kind)
    b.dense(b.conv(b.conv(b.input(1, 12, 12, 8), 16), 16, stride=(4, 4)), 4)

    small, fast = (flash_size(b.model(optimize=goal).compile("cortex-m4").file) for goal in ("flash", "speed"))

    assert small <= fast
