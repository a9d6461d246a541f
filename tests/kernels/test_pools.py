"""The int8 pools add bytes in the halves of words, which hold 256 of them."""

import numpy as np
import pytest

from nnrig.ops import reference
from support.generated.builder import Builder


@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize("window", [(16, 16), (1, 257), (3, 600)])
def test_large_windows_of_extreme_values_do_not_overflow(targets, operator, window):
    b = Builder()
    b.pool(b.input(1, *window, 29), operator, window, (1, 1), "VALID")
    model = b.model()
    image = b.values((1, *window, 29))
    image[..., 0::3], image[..., 1::3] = -128, 127

    [found] = targets("sanitized").load(model).run([image]).outputs

    np.testing.assert_array_equal(found, reference.run(model.graph, [image])[0])
