"""All that is left of each retired kernel: how to turn one of its calls back into a layer.

The layouts in this package are those of files that exist, so they never change, and no C header declares them any more.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from nnrig.nnm.migrate import conv_general_s8, conv_s8, depthwise_s8
from nnrig.nnm.migrate.unpacked import Unpacked
from nnrig.nnm.writer import Place


@dataclass(frozen=True)
class Unpacker:
    unpack: Callable[[str, bytes, Sequence[Place]], Unpacked]
    """Takes a name for the layer, and the call's parameters and buffers. Raises ValueError if they are damaged."""
    served: Literal["speed", "ram", "flash"]
    """What the kernel was good for, and so what its successor is chosen for."""


UNPACKERS = {
    "conv_general_s8": Unpacker(conv_general_s8.unpack, "flash"),
    "conv_s8": Unpacker(conv_s8.unpack, "speed"),
    "depthwise_s8": Unpacker(depthwise_s8.unpack, "speed"),
}
"""By the names in `retired_kernels.h`."""
