"""What they share: their states' buffers, and their gates."""

from typing import Any

import numpy as np

from nnrig.graph import Array, Tensor
from nnrig.kernels.step import Buffer, Overlap, constant
from nnrig.ops.activation import real_range
from nnrig.ops.elementwise.sigmoid import sigmoid_table
from nnrig.ops.recurrent.sequence import GATE_CURVES, bounds


def state_buffer(state: Tensor | None, new: Tensor) -> Buffer:
    return state or bytes(new.size)


def state_overlaps(*pairs: tuple[Tensor | None, Tensor]) -> tuple[Overlap, ...]:
    """A kernel starts by copying each old state to the new one's place."""
    return tuple(Overlap(old, new, exact=True) for old, new in pairs if old)


def padded_table(size: str) -> Array:
    """The sigmoid table, with its last entry repeated up to the bytes that this constant of a kernel's header gives."""
    return np.pad(sigmoid_table(), (0, constant(size) // 2 - len(sigmoid_table())), "edge")


def gate_fields(name: str, clip: float = 0) -> dict[str, Any]:
    """An NNGate."""
    curve = constant(f"NN_GATE_{name if name in GATE_CURVES else 'LINEAR'}")
    return {
        "curve": curve,
        "bounds": np.clip(real_range("NONE" if name in GATE_CURVES else name), *bounds(clip)).tolist(),
    }
