"""The kernels of integer recurrent layers, whole and unrolled. tests/quantizer has their references' other answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.nnm.reader import kernel_name
from support.generated.integer_recurrences import RECURRENCES, SharedDense
from support.generated.onnx_models import assert_verifies
from support.generated.tflite_micro_answer import tflite_micro_outputs

few = settings(max_examples=settings().max_examples // 5)


def kernels_of(file):
    return set(map(kernel_name, file.kernels))


@pytest.mark.parametrize("family", RECURRENCES)
@few
@given(data=st.data())
def test_the_portable_kernels_equal_the_reference_and_stay_in_their_buffers(targets, family, data):
    case = data.draw(RECURRENCES[family])
    for target in ("sanitized", "native"):
        assert {layer.status for layer in assert_verifies(case.model(), targets(target), case.sample())} == {"equal"}


@pytest.mark.slow
@few
@given(case=st.builds(SharedDense, st.integers(0, 2**32)))
def test_layers_that_share_their_weights_store_them_once_and_equal_tflite_micro(targets, case):
    model, inputs = case.model(optimize="ram"), case.sample()
    file, weights = model.compile("cortex-m4").file, model.graph.nodes[0].input(1)

    assert "dense_shared_s8" in kernels_of(file)
    assert len(file.blob) < 1.2 * weights.size + len(model.graph.nodes) * (4 * weights.shape[0] + 300)
    for target in ("sanitized", "native"):
        np.testing.assert_equal(
            targets(target).load(model).run(inputs).outputs, tflite_micro_outputs(case.data, inputs)
        )


def test_a_few_layers_that_share_their_weights_keep_the_fastest_kernel():
    assert "dense_shared_s8" not in kernels_of(SharedDense(0, count=3).model().compile("cortex-m4").file)
