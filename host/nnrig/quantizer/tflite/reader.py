"""Reads a `.tflite` into the writer's parts. The frontend has checked its main subgraph."""

import struct
from functools import cache
from typing import Any

import numpy as np
import tflite

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite import compression
from nnrig.frontends.tflite.options import builtin_name, enum_name, options_table
from nnrig.frontends.tflite.storage import Storage
from nnrig.frontends.tflite.tensors import Tensors, open_axes
from nnrig.frontends.tflite.vectors import text, vector
from nnrig.quantizer.tflite.writer import Document, Operator, Signature, Subgraph, Tensor

_READS_PER_BYTE = 8


def read_document(data: bytes, name: str) -> Document:
    try:
        return _Reader(data, name).document()
    except (DamageError, struct.error, LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(
            f"{name} has damaged signatures, metadata or further subgraphs. Copy or export it again."
        ) from error


@cache
def _fields(kind: str) -> list[str]:
    return [name.removeprefix(f"{kind}Add") for name in vars(tflite) if name.startswith(f"{kind}Add")]


def _options(kind: str, operator: Any) -> dict[str, Any]:
    table = options_table(kind, operator)
    values = {}
    for field in _fields(kind):
        if not hasattr(table, f"{field}AsNumpy"):
            values[field] = getattr(table, field)()
        elif not getattr(table, f"{field}IsNone")():
            values[field] = vector(table, field)
    return values


class _Reader:
    def __init__(self, data: bytes, name: str) -> None:
        self._storage = Storage(data, name)
        self._name, self._model = name, self._storage.model
        self._allowance = _READS_PER_BYTE * len(data)

    def _each(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._allowance -= 16 * count
        if self._allowance < 0:
            raise DamageError
        return [getattr(table, field)(index) for index in range(count)]

    def document(self) -> Document:
        model = self._model
        if self._storage.files:
            raise self._cannot_copy("external buffers")
        entries = self._each(model, "Metadata")
        metadata = {text(each.Name()): self._storage.buffer(each.Buffer()).tobytes() for each in entries}
        metadata.pop(compression.METADATA, None)  # The tensors are read as their values.
        subgraphs = [self._subgraph(Tensors(self._storage, at)) for at, _ in enumerate(self._each(model, "Subgraphs"))]
        signatures = list(map(self._signature, self._each(model, "SignatureDefs")))
        return Document(subgraphs, text(model.Description()), metadata, signatures)

    def _signature(self, entry: Any) -> Signature:
        graph = self._each(self._model, "Subgraphs")[entry.SubgraphIndex()]
        inputs, outputs = (
            {
                text(each.Name()): vector(graph, end).tolist().index(each.TensorIndex())
                for each in self._each(entry, end)
            }
            for end in ("Inputs", "Outputs")
        )
        return Signature(text(entry.SignatureKey()), entry.SubgraphIndex(), inputs, outputs)

    def _subgraph(self, stored: Tensors) -> Subgraph:
        graph = stored.subgraph
        entries, names = self._each(graph, "Tensors"), set[str]()

        @cache
        def tensor(index: int) -> Tensor:
            # Names become unique as in the frontend, so that both know a tensor by the same one.
            name = text(entries[index].Name()) or "tensor"
            while name in names:
                name = f"{name}#{index}"
            names.add(name)
            return self._tensor(stored, index, name)

        def tensors(table: Any, field: str) -> list[Any]:
            return [None if index == -1 else tensor(index) for index in vector(table, field).tolist()]

        def operator(entry: Any) -> Operator:
            code = self._model.OperatorCodes(entry.OpcodeIndex())
            name = builtin_name(code)
            kind = enum_name(tflite.BuiltinOptions, entry.BuiltinOptionsType()).removeprefix("NONE")
            if not hasattr(tflite.BuiltinOperator, name) or entry.BuiltinOptions2Type() or " " in kind:
                raise self._cannot_copy(f"the operator {name}")
            if f"CUSTOM:{text(code.CustomCode())}" == compression.DECODE:
                raise self._cannot_copy("compressed weights behind TFLM_DECODE")
            return Operator(
                text(code.CustomCode()) if name == "CUSTOM" else name,
                tensors(entry, "Inputs"),
                tensors(entry, "Outputs"),
                kind,
                _options(kind, entry) if kind else {},
                vector(entry, "CustomOptions").tobytes(),
                code.Version(),
                tensors(entry, "Intermediates"),
            )

        inputs, operators = tensors(graph, "Inputs"), list(map(operator, self._each(graph, "Operators")))
        return Subgraph(inputs, operators, tensors(graph, "Outputs"), text(graph.Name()))

    def _tensor(self, stored: Tensors, index: int, name: str) -> Tensor:
        entry, read = stored.entry(index), stored.read(index, name)
        kind = enum_name(tflite.TensorType, entry.Type()).lower() if read.dtype.hasobject else read.dtype.name
        if " " in kind or (read.dtype.hasobject and read.data is not None):
            raise self._cannot_copy(f"the non-numeric tensor '{name}'")
        quantization = read.quantization if read.dtype.kind in "iu" else None
        if quantization and np.ptp(quantization.zero_points):
            raise self._cannot_copy(f"a zero point for each channel of '{name}'")
        return Tensor(
            name,
            read.shape,
            kind,
            quantization.scales if quantization else (),
            read.zero_point if quantization else 0,
            quantization.axis if quantization else 0,
            None if entry.IsVariable() or not read.volume else read.data,
            entry.IsVariable(),
            tuple(axis for axis in open_axes(entry) if read.shape[axis] == 1),
        )

    def _cannot_copy(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{self._name} has {what}, which nnrig cannot write. Export the model without it.")
