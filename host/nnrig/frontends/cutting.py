"""Ends a model at named tensors. The file itself is cut, so every reader of it sees the same shorter model."""

import difflib
import shlex
from collections.abc import Collection, Sequence
from typing import Protocol

from nnrig.errors import InputError
from nnrig.frontends import onnx, tflite
from nnrig.frontends.damage import DamageError
from nnrig.frontends.wiring import Wiring


class Cutter(Protocol):
    @property
    def wiring(self) -> Wiring: ...

    def cut(self, inputs: Sequence[str], layers: Sequence[int], outputs: Sequence[str]) -> bytes:
        """The file with only these."""


def _cutter(data: bytes) -> Cutter | None:
    """None if the file is no model, which its reader then says."""
    if tflite.recognises(data):
        from nnrig.frontends.tflite.cutter import tflite_cutter

        return tflite_cutter(data)
    if onnx.recognises(data):
        from nnrig.frontends.onnx.cutter import onnx_cutter

        return onnx_cutter(data)
    return None


def ended_at(data: bytes, name: str, ends: Sequence[str]) -> bytes:
    """With these tensors as its outputs, and without the layers and the inputs that they do not need."""
    try:
        if not ends or not (cutter := _cutter(data)):
            return data
    except DamageError as error:
        raise error.in_model(name) from error
    wiring, ends = cutter.wiring, list(dict.fromkeys(ends))
    for end in ends:
        _check_end(wiring, name, end)
    layers = wiring.before(ends)
    read = set(wiring.read_by(layers))
    if not (inputs := [each for each in wiring.inputs if each in read]):
        raise InputError(f"'{ends[0]}' does not depend on any input of {name}. Give --end-at a tensor that does.")
    return cutter.cut(inputs, layers, ends)


def _check_end(wiring: Wiring, model: str, end: str) -> None:
    computed = [each for layer in wiring.layers for each in layer.writes if isinstance(each, str)]
    if end in computed:
        return
    if end in wiring.inputs:
        raise InputError(f"'{end}' is an input of {model}. Give --end-at a tensor that a layer computes.")
    if own := [each for layer in wiring.layers if layer.name == end for each in layer.writes if isinstance(each, str)]:
        raise InputError(f"'{end}' is a layer of {model}, and no tensor. Use its output: {as_flags(own[:1])}")
    containing = sorted((each for each in computed if end in each), key=len)
    nearest = containing[:3] or difflib.get_close_matches(end, computed, cutoff=0)
    listed = ", ".join(f"'{each}'" for each in nearest)
    raise InputError(f"{model} computes no tensor named '{end}'. Give --end-at one that it does, such as {listed}.")


def as_flags(ends: Sequence[str]) -> str:
    """In quotes that POSIX shells and PowerShell both take, unless a name holds one."""
    return " ".join("--end-at " + (shlex.quote(end) if "'" in end else f"'{end}'") for end in ends)


def ends_before(data: bytes, layers: Collection[str]) -> list[str]:
    """The last tensors that need none of these layers, which go by their own names or by an output's.

    There are none if one of the layers only computes weights: no part of the model is at fault then, but its export.
    """
    if not (cutter := _cutter(data)):
        return []
    wiring = cutter.wiring
    named = {at for at, layer in enumerate(wiring.layers) if any(x in layers for x in (layer.name, *layer.writes))}
    live, needed = set(wiring.after(wiring.inputs)), set(wiring.before(wiring.outputs))
    if not named & needed <= live:
        return []
    lost = (named | set(wiring.after(wiring.written_by(named)))) & needed
    wanted = {*wiring.read_by(lost), *wiring.outputs}
    return [each for each in wiring.written_by(sorted(live - lost)) if each in wanted and isinstance(each, str)]
