"""Takes layers out of a TFLite file by changing three lists of its main subgraph. All else stays where it lies."""

import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import tflite

from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.options import options_table
from nnrig.frontends.tflite.vectors import checked, text, vector
from nnrig.frontends.wiring import Wired, Wiring

_INPUTS, _OUTPUTS, _OPERATORS, _SIGNATURES = 6, 8, 10, 18
"""Where a subgraph's vtable has the first three, and the model's the last."""
_FIRST_VALUES = ("CALL_ONCE",)
_READS_PER_BYTE = 8
_Code = tflite.BuiltinOperator


@dataclass(frozen=True)
class TfliteCutter:
    data: bytes
    indices: dict[str, int]
    wiring: Wiring

    def cut(self, inputs: Sequence[str], layers: Sequence[int], outputs: Sequence[str]) -> bytes:
        """An offset leads only forward, so the list of operators shrinks in place, and the others move to the end."""
        model, file = tflite.Model.GetRootAs(self.data), bytearray(self.data)
        subgraph = model.Subgraphs(0)
        first = subgraph._tab.Vector(subgraph._tab.Offset(_OPERATORS))
        offsets = [subgraph.Operators(index)._tab.Pos - (first + 4 * at) for at, index in enumerate(layers)]
        struct.pack_into(f"<{1 + len(layers)}I", file, first - 4, len(layers), *offsets)
        for field, names in ((_INPUTS, inputs), (_OUTPUTS, outputs)):
            file += bytes(-len(file) % 4)
            place = subgraph._tab.Pos + subgraph._tab.Offset(field)
            struct.pack_into("<I", file, place, len(file) - place)
            file += struct.pack(f"<{1 + len(names)}i", len(names), *(self.indices[name] for name in names))
        if model.SignatureDefsLength():  # They name the outputs that are gone.
            struct.pack_into("<I", file, model._tab.Vector(model._tab.Offset(_SIGNATURES)) - 4, 0)
        return bytes(file)


def tflite_cutter(data: bytes) -> TfliteCutter | None:
    try:
        return _Walk(data).cutter()
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        return None


class _Walk:
    """Meets and names the tensors in the reader's order."""

    def __init__(self, data: bytes) -> None:
        self._data, self._model = data, tflite.Model.GetRootAs(data)
        self._subgraph = self._model.Subgraphs(checked(0, self._model.SubgraphsLength(), "subgraph"))
        self._names: dict[int, str] = {}
        self._indices: dict[str, int] = {}
        self._variables: dict[Hashable, Hashable] = {}
        self._allowance = _READS_PER_BYTE * len(data)

    def cutter(self) -> TfliteCutter:
        inputs = self._tensors(self._subgraph, "Inputs")
        layers = [self._layer(self._subgraph.Operators(at)) for at in range(self._subgraph.OperatorsLength())]
        outputs = self._tensors(self._subgraph, "Outputs")
        if not inputs or not outputs:
            raise DamageError("it has no inputs or no outputs")
        self._model.SignatureDefsLength()
        return TfliteCutter(self._data, self._indices, Wiring(inputs, outputs, layers))

    def _layer(self, operator: Any) -> Wired:
        """What reads a variable needs all that assigns to it."""
        reads: list[Hashable] = [*self._tensors(operator, "Inputs")]
        writes: list[Hashable] = [*self._tensors(operator, "Outputs")]
        name = str(writes[0]) if writes else ""
        entry = self._model.OperatorCodes(
            checked(operator.OpcodeIndex(), self._model.OperatorCodesLength(), "operator code")
        )
        code = max(entry.BuiltinCode(), entry.DeprecatedBuiltinCode())
        if code == _Code.VAR_HANDLE:
            table = options_table("VarHandleOptions", operator)
            self._variables[name] = (text(table.Container()), text(table.SharedName()))
        elif code == _Code.READ_VARIABLE:
            reads += [self._variables.get(reads[0], ()), _FIRST_VALUES]
        elif code == _Code.ASSIGN_VARIABLE:
            writes.append(self._variables.get(reads[0], ()))
        elif code == _Code.CALL_ONCE:
            writes.append(_FIRST_VALUES)
        return Wired(name, reads, writes)

    def _tensors(self, table: Any, field: str) -> list[str]:
        indices = vector(table, field)
        self._spend(4 * len(indices))
        return [self._name(index) for index in indices.tolist() if index != -1]

    def _name(self, index: int) -> str:
        if index not in self._names:
            raw = self._subgraph.Tensors(checked(index, self._subgraph.TensorsLength(), "tensor")).Name() or b""
            self._spend(len(raw))
            name = text(raw) or "tensor"
            while name in self._indices:
                name = f"{name}#{index}"
            self._names[index], self._indices[name] = name, index
        return self._names[index]

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise DamageError("it uses its tables over and over")
