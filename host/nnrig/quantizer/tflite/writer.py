"""Writes `.tflite` files with no TensorFlow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
import tflite
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str = "int8"
    scales: ArrayLike = ()
    zero_point: int = 0
    axis: int = 0
    data: NDArray[Any] | None = None
    is_variable: bool = False
    open_axes: tuple[int, ...] = ()
    """As converters do, the file gives their sizes as 1, and as -1 in the shape's signature."""


@dataclass(frozen=True)
class Operator:
    name: str
    """As in the schema's BuiltinOperator; any other name makes a custom operator."""
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options_table: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    """By the schema's field names, in CamelCase."""
    custom_options: bytes = b""
    version: int = 1
    intermediates: Sequence[Tensor] = ()


@dataclass(frozen=True)
class Subgraph:
    inputs: Sequence[Tensor]
    operators: Sequence[Operator]
    outputs: Sequence[Tensor]
    name: str = ""

    @property
    def tensors(self) -> list[Tensor]:
        used = [t for each in self.operators for t in (*each.inputs, *each.outputs, *each.intermediates) if t]
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))


@dataclass(frozen=True)
class Signature:
    """Gives names to positions among a subgraph's inputs and outputs."""

    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Document:
    subgraphs: Sequence[Subgraph]
    description: str = ""
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    signatures: Sequence[Signature] = ()


def constant(name: str, data: NDArray[Any], scales: ArrayLike = (), axis: int = 0) -> Tensor:
    return Tensor(name, data.shape, data.dtype.name, scales, 0, axis, data)


def _stored(data: NDArray[Any], dtype: str) -> bytes:
    """An int4 tensor's data is int8. The file has two values in a byte, the first in its low half."""
    if dtype != "int4":
        return data.tobytes()
    nibbles = np.append(data, [0] * (data.size % 2)).astype(np.uint8) & 15
    return bytes((nibbles[::2] | nibbles[1::2] << 4).tobytes())


def write_model(
    inputs: Sequence[Tensor], operators: Sequence[Operator], outputs: Sequence[Tensor], setup: Sequence[Operator] = ()
) -> bytes:
    """`setup` becomes subgraph 1, for a CALL_ONCE to run."""
    return serialize(Document([Subgraph(inputs, operators, outputs), *([Subgraph([], setup, [])] if setup else [])]))


def serialize(document: Document) -> bytes:
    return _Writer(document).finish()


class _Writer:
    def __init__(self, document: Document) -> None:
        self._document, self._builder = document, flatbuffers.Builder()
        self._buffers = {b"": 0}
        self._codes = sorted({(each.name, each.version) for graph in document.subgraphs for each in graph.operators})
        self._indices = [{tensor: at for at, tensor in enumerate(graph.tensors)} for graph in document.subgraphs]

    def finish(self) -> bytes:
        document, table = self._document, self._table
        model = table(
            "Model",
            Version=3,
            OperatorCodes=[self._code(*each) for each in self._codes],
            Subgraphs=list(map(self._subgraph, document.subgraphs, self._indices)),
            Description=document.description or None,
            Metadata=[table("Metadata", Name=k, Buffer=self._buffer(data)) for k, data in document.metadata.items()],
            SignatureDefs=list(map(self._signature, document.signatures)),
            Buffers=[table("Buffer", Data=np.frombuffer(data, np.uint8) if data else None) for data in self._buffers],
        )
        self._builder.Finish(model, b"TFL3")
        return bytes(self._builder.Output())

    def _table(self, kind: str, /, **fields: Any) -> Any:
        """Fields that are None are left out."""
        values = {key: self._nested(value) for key, value in fields.items() if value is not None}
        getattr(tflite, f"{kind}Start")(self._builder)
        for key, value in values.items():
            getattr(tflite, f"{kind}Add{key}")(self._builder, value)
        return getattr(tflite, f"{kind}End")(self._builder)

    def _nested(self, value: Any) -> Any:
        """Strings, arrays and lists of tables must be written before the table that points at them."""
        builder = self._builder
        if isinstance(value, str | bytes):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            builder.Prep(16 if value.dtype == np.uint8 else max(value.itemsize, 4), value.nbytes)
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            builder.StartVector(4, len(value), 4)
            for offset in reversed(value):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()
        return value

    def _buffer(self, data: bytes) -> int:
        return self._buffers.setdefault(data, len(self._buffers))

    def _code(self, name: str, version: int) -> Any:
        code = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
        return self._table(
            "OperatorCode",
            BuiltinCode=code,
            DeprecatedBuiltinCode=min(code, 127),
            CustomCode=name if code == tflite.BuiltinOperator.CUSTOM else None,
            Version=version,
        )

    def _tensor(self, tensor: Tensor) -> Any:
        scales = np.array(tensor.scales, np.float32).reshape(-1)
        zero_points = np.full(len(scales), tensor.zero_point, np.int64)
        parameters = {"Scale": scales, "ZeroPoint": zero_points, "QuantizedDimension": tensor.axis}
        signature = np.array(tensor.shape, np.int32)
        signature[list(tensor.open_axes)] = -1
        return self._table(
            "Tensor",
            Name=tensor.name,
            Shape=np.array([1 if at in tensor.open_axes else size for at, size in enumerate(tensor.shape)], np.int32),
            ShapeSignature=signature if tensor.open_axes else None,
            Type=getattr(tflite.TensorType, tensor.dtype.upper()),
            Buffer=0 if tensor.data is None else self._buffer(_stored(tensor.data, tensor.dtype)),
            Quantization=self._table("QuantizationParameters", **(parameters if len(scales) else {})),
            IsVariable=tensor.is_variable,
        )

    def _subgraph(self, graph: Subgraph, index_of: Mapping[Tensor, int]) -> Any:
        def indices(tensors: Iterable[Tensor | None]) -> NDArray[np.int32]:
            return np.array([index_of[tensor] if tensor else -1 for tensor in tensors], np.int32)

        def operator_table(operator: Operator) -> Any:
            kind = operator.options_table
            return self._table(
                "Operator",
                OpcodeIndex=self._codes.index((operator.name, operator.version)),
                Inputs=indices(operator.inputs),
                Outputs=indices(operator.outputs),
                BuiltinOptionsType=getattr(tflite.BuiltinOptions, kind) if kind else None,
                BuiltinOptions=self._table(kind, **operator.options) if kind else None,
                CustomOptions=np.frombuffer(operator.custom_options, np.uint8) if operator.custom_options else None,
                Intermediates=indices(operator.intermediates) if operator.intermediates else None,
            )

        return self._table(
            "SubGraph",
            Tensors=list(map(self._tensor, index_of)),
            Inputs=indices(graph.inputs),
            Outputs=indices(graph.outputs),
            Operators=list(map(operator_table, graph.operators)),
            Name=graph.name or None,
        )

    def _signature(self, signature: Signature) -> Any:
        graph, index_of = self._document.subgraphs[signature.subgraph], self._indices[signature.subgraph]
        inputs, outputs = (
            [self._table("TensorMap", Name=name, TensorIndex=index_of[ends[at]]) for name, at in named.items()]
            for named, ends in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs))
        )
        return self._table(
            "SignatureDef", Inputs=inputs, Outputs=outputs, SignatureKey=signature.key, SubgraphIndex=signature.subgraph
        )
