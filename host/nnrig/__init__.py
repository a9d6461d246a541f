"""Compile, run and test neural networks on Cortex-M microcontrollers.

with nnrig.Rig("renode:nucleo-f429zi") as rig:
    rig.load("model.tflite").verify()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nnrig.errors import CheckError, InputError, NnrigError, TargetError, UnsupportedError

if TYPE_CHECKING:
    from nnrig.harness.loaded_model import LoadedModel
    from nnrig.harness.rig import Rig
    from nnrig.harness.simulation import Simulation
    from nnrig.link.fault import BoardResetError
    from nnrig.processing.tensor_bytes import from_tensor_bytes, to_tensor_bytes
    from nnrig.quantizer.quantization import quantize
    from nnrig.reports import write_reports

__all__ = [
    "BoardResetError",
    "CheckError",
    "InputError",
    "LoadedModel",
    "NnrigError",
    "Rig",
    "Simulation",
    "TargetError",
    "UnsupportedError",
    "from_tensor_bytes",
    "quantize",
    "to_tensor_bytes",
    "write_reports",
]

_HOMES = {
    "BoardResetError": "link.fault",
    "LoadedModel": "harness.loaded_model",
    "Rig": "harness.rig",
    "Simulation": "harness.simulation",
    "from_tensor_bytes": "processing.tensor_bytes",
    "quantize": "quantizer.quantization",
    "to_tensor_bytes": "processing.tensor_bytes",
    "write_reports": "reports",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that pytest's plugin and `nnrig.rt` do not pay for the compiler."""
    if name not in _HOMES:
        raise AttributeError(f"module 'nnrig' has no attribute {name!r}")
    return getattr(import_module(f"nnrig.{_HOMES[name]}"), name)
