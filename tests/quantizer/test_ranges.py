import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nnrig import quantize
from nnrig.quantizer.ranges import chosen_range, form_for
from nnrig.quantizer.statistics import Spread
from support.quantizing.float_tflite import FloatBuilder


def spread_of(*batches):
    spread = Spread()
    for batch in batches:
        spread.add(np.float32(batch))
    return spread


def squared_error(values, span):
    form = form_for(span, "int8")
    return np.mean(((form.stored(values).astype(int) - form.zero_point) * form.scale - values) ** 2)


_ODD = st.sampled_from([0, np.nan, np.inf, -np.inf])


@given(
    st.lists(
        st.lists(st.floats(2**-40, 2**40, width=32) | st.floats(-8, -0.5, width=32) | _ODD, min_size=1, max_size=8),
        min_size=1,
        max_size=5,
    )
)
def test_a_histogram_that_grew_equals_one_made_at_once(batches):
    spread, values = spread_of(*batches), np.concatenate(batches)

    finite = values[np.isfinite(values)]
    assert (spread.low, spread.high) == (finite.min(initial=0), finite.max(initial=0))
    assert spread.is_finite == (len(finite) == len(values))
    np.testing.assert_array_equal(spread.counts, np.histogram(finite[finite != 0], spread.edges)[0])


@given(st.floats(-1e6, 0), st.floats(1e-6, 1e6), st.sampled_from(["int8", "int16"]))
@example(-1.0, 46.0, "int8")
@example(-0.375, 64.0, "int8")
@example(-64.0, 0.375, "int8")
def test_a_form_holds_zero_exactly_and_both_ends_within_half_a_step(low, high, precision):
    form, values = form_for((low, high), precision), np.array([low, 0, high])

    reals = (form.stored(values).astype(int) - form.zero_point) * form.scale
    assert reals[1] == 0 and np.abs(reals - values).max() <= 0.51 * form.scale
    assert form.scale <= (1.01 * (high - low) / 254 if precision == "int8" else 1.01 * max(-low, high) / 32767)


@pytest.mark.parametrize("percentile", [90, 99.9, 100])
def test_percentile_ranges_are_numpys(percentile):
    values = np.random.default_rng(0).standard_t(4, 100_000)
    spread = spread_of(*values.reshape(10, -1))

    expected = np.percentile(values, [100 - percentile, percentile])
    np.testing.assert_allclose(chosen_range(spread, "percentile", percentile, "int8"), expected, atol=0.05)


@pytest.mark.parametrize("floor", [0, -np.inf])
def test_an_mse_range_is_about_the_best_that_a_search_of_the_values_finds(floor):
    values = np.maximum(np.random.default_rng(0).laplace(size=300_000), floor).astype(np.float32)
    spread = spread_of(values)

    whole = (spread.low, spread.high)
    best = min(squared_error(values, np.multiply(whole, share)) for share in np.linspace(0.4, 1, 13))
    assert squared_error(values, chosen_range(spread, "mse", 0, "int8")) < 1.1 * best


def test_pixels_keep_their_whole_steps():
    spread = spread_of(np.random.default_rng(0).normal(128, 50, 10_000).round().clip(0, 255))

    form = form_for(chosen_range(spread, "mse", 0, "int8"), "int8")
    assert (form.scale, form.zero_point) == (1, -128)


def test_an_outlier_sets_a_minmax_range_and_not_a_percentile_one(quantized):
    b = FloatBuilder()
    b.dense(b.input(1, 100), 2)
    [samples] = b.samples(20)
    samples[3, 0, 7] = 100

    def width(**options):
        return 255 * quantized(b.tflite(), samples, **options)[1].inputs[0].scale

    assert width(ranges="minmax") == pytest.approx(102, rel=0.02)
    assert width(ranges="percentile", percentile=99.9) == pytest.approx(4, rel=0.02)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_samples(tmp_path):
    b = FloatBuilder()
    b.dense(b.input(1, 8192), 2)
    (tmp_path / "float.tflite").write_bytes(b.tflite())

    def peak(count):
        np.savez(tmp_path / "samples.npz", input_0=b.samples(count)[0])
        tracemalloc.start()
        try:
            quantize(tmp_path / "float.tflite", tmp_path / "samples.npz", tmp_path / "integer.tflite")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(20)
    assert peak(600) < few + (1 << 20), "the samples have 19 MiB"
