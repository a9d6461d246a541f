"""The operators that only unpack stored weights. Their readers get the constants."""

from collections.abc import Sequence

import numpy as np

from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.compression import DECODE, decoded
from nnrig.frontends.tflite.storage import Storage
from nnrig.graph import Array, Tensor


def unpacked(
    storage: Storage, operator: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]
) -> list[Array]:
    """The values of the outputs; nothing if the operator is none of those."""
    stored = [each.data for each in inputs if each and each.data is not None]
    if operator == DECODE:
        is_sound = len(stored) == len(inputs) == 2 * len(outputs)
        if not is_sound or any(each and each.dtype.hasobject for each in (*inputs, *outputs)):
            raise DamageError("a TFLM_DECODE has not two constants for each output")
        storage.reserve(sum(each.size for each in outputs))
        raw = [each.ravel().view(np.uint8) for each in stored]
        return [decoded(storage.name, *each) for each in zip(outputs, raw[::2], raw[1::2], strict=True)]
    if not len(stored) == len(inputs) == len(outputs) == 1 or stored[0].shape != outputs[0].shape:
        return []
    [values], [output] = stored, outputs
    if operator == "DENSIFY" and values.dtype == output.dtype:
        return [values]
    # This is how the format stores a float constant in 16 bits, or with a scale for each block.
    if operator == "DEQUANTIZE" and values.dtype.name in ("float16", "float32") and output.dtype == np.float32:
        storage.reserve(output.size)
        return [values.astype(np.float32)]
    return []
