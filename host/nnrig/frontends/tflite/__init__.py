"""The TFLite frontend."""

from nnrig.frontends.tflite.reader import parse, recognises
from nnrig.frontends.tflite.storage import external_names

__all__ = ["external_names", "parse", "recognises"]
