"""What turns arrays, pictures and recordings into a model's input, and its outputs into an answer.

These are the names that a step of your own needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nnrig.processing.answer import Answer, Finding
from nnrig.processing.item import Item

if TYPE_CHECKING:
    from nnrig.processing.step import ModelInfo, Postprocess, Preprocess, StepFile

__all__ = ["Answer", "Finding", "Item", "ModelInfo", "Postprocess", "Preprocess", "StepFile"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that a model with no app does not pay for pydantic."""
    if name not in __all__:
        raise AttributeError(f"module 'nnrig.processing' has no attribute {name!r}")
    return getattr(import_module("nnrig.processing.step"), name)
