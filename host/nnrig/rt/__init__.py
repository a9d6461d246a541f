"""The C runtime in this process: tensors, operators, models, contexts and engines."""

from typing import TYPE_CHECKING

from nnrig.nnm.extras import Resource
from nnrig.ops.registry import register_operator
from nnrig.rt import ops
from nnrig.rt.context import Context
from nnrig.rt.engine import Engine
from nnrig.rt.errors import Error, TensorNoDataError, TensorTypeUnsupportedError
from nnrig.rt.model import Layer, Model
from nnrig.rt.tensor import ImageProc, Tensor

if TYPE_CHECKING:
    from nnrig.rt.modelclient import ModelClient

__all__ = [
    "Context",
    "Engine",
    "Error",
    "ImageProc",
    "Layer",
    "Model",
    "ModelClient",
    "Resource",
    "Tensor",
    "TensorNoDataError",
    "TensorTypeUnsupportedError",
    "ops",
    "register_operator",
]


def __getattr__(name: str) -> object:
    """Only those who use the client pay for importing httpx."""
    if name != "ModelClient":
        raise AttributeError(f"module 'nnrig.rt' has no attribute {name!r}")
    from nnrig.rt.modelclient import ModelClient

    return ModelClient
