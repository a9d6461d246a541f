"""Walks a TFLite flatbuffer. No offset or length in it is trusted."""

import struct
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.input_shapes import InputShapes, shapes_by_input
from nnrig.frontends.tflite.branches import written_out
from nnrig.frontends.tflite.constants import unpacked
from nnrig.frontends.tflite.custom import DETECTION, NORMALIZE, stored_options
from nnrig.frontends.tflite.loops import Subgraph, Unroller
from nnrig.frontends.tflite.open_shapes import float_scalars, settled_outputs
from nnrig.frontends.tflite.options import builtin_name, options_table, read_options
from nnrig.frontends.tflite.storage import Storage
from nnrig.frontends.tflite.tensors import Tensors, check_shape, open_axes
from nnrig.frontends.tflite.variables import UPDATED_INPUTS, Variables
from nnrig.frontends.tflite.vectors import checked, text, vector
from nnrig.graph import MAX_RANK, Array, Graph, Node, Origin, Tensor, describe_shape
from nnrig.ops import reference
from nnrig.ops.detection import DetectionOptions
from nnrig.ops.processing.normalize import NormalizeOptions
from nnrig.ops.registry import check_graph

MAX_OPERATORS = 100_000
MAX_INPUTS_OR_OUTPUTS = 1024
MAX_INITIALISERS = 8
_READS_PER_BYTE = 8
"""Tables may be shared, so a small file can describe a vast model. Converters share little but weights."""


def recognises(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def parse(data: bytes, name: str, input_shapes: InputShapes = (), folder: Path | None = None) -> Graph:
    """`folder` is where external buffers may lie."""
    try:
        return _Reader(Storage(data, name, folder)).graph(input_shapes)
    except DamageError as error:
        raise error.in_model(name) from error
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is cut short or damaged: it points outside its {len(data):,} bytes. Copy or export it again."
        ) from error


class _Reader:
    """Reads one subgraph."""

    def __init__(self, storage: Storage, subgraph: int = 0, in_loop: bool = False) -> None:
        self._storage, self._name, self._model = storage, storage.name, storage.model
        self._is_main, self._in_loop = subgraph == 0 and not in_loop, in_loop
        self._file = Tensors(storage, subgraph)
        self._subgraph = self._file.subgraph
        self._scalars: dict[Tensor, Tensor] = {}
        self._tensors: dict[int, Tensor] = {}
        self._names: set[str] = set()
        self._blockwise: set[int] = set()
        self._variables = Variables()
        self._handles: dict[Tensor, tuple[str, str]] = {}
        self._initialisers: dict[int, None] = {}
        self._open_axes: dict[Tensor, tuple[int, ...]] = {}
        self._unroller = Unroller(self._name, self._made_up)
        self._allowance = _READS_PER_BYTE * storage.size
        self._inputs, self._outputs = (vector(self._subgraph, field) for field in ("Inputs", "Outputs"))
        if (most := max(len(self._inputs), len(self._outputs))) > MAX_INPUTS_OR_OUTPUTS:
            raise DamageError(f"it lists {most:,} inputs or outputs, and the limit is {MAX_INPUTS_OR_OUTPUTS:,}")

    def graph(self, input_shapes: InputShapes) -> Graph:
        self._fix_inputs(input_shapes)
        graph = self._walk()
        if not graph.inputs or not graph.outputs:
            raise DamageError("it has no inputs or no outputs")
        initial: dict[Hashable, Array] = {}
        for subgraph in self._initialisers:
            initial |= _Reader(self._storage, subgraph)._assigned_values()
        states = self._variables.states(initial).values()
        for state in states:
            if (state.initial.size, state.initial.dtype) != (state.before.volume, state.before.dtype):
                raise DamageError(f"the variable '{state.before.name}' starts with another size or type")
        return replace(graph, states=tuple(replace(s, initial=s.initial.reshape(s.before.shape)) for s in states))

    def _fix_inputs(self, input_shapes: InputShapes) -> None:
        inputs = self._tensors_at(self._subgraph, "Inputs")
        given = shapes_by_input(self._name, [tensor.name for tensor in inputs], input_shapes)
        for index, tensor in zip(self._inputs.tolist(), inputs, strict=True):
            axes, shape = self._open_axes.get(tensor, ()), given.get(tensor.name, tensor.shape)
            sizes = ["N" if axis in axes else str(size) for axis, size in enumerate(tensor.shape)]
            has = f"The input '{tensor.name}' of {self._name} has the shape {'x'.join(sizes) or 'scalar'}"
            if len(shape) != len(sizes) or any(
                old not in ("N", str(new)) for old, new in zip(sizes, shape, strict=True)
            ):
                raise InputError(f"{has}, and --input-shape sets only open sizes. Convert it again for that shape.")
            if tensor.name not in given and any(axis and shape[axis] == 1 for axis in axes):
                warnings.warn(f"{has}, and gets {describe_shape(shape)}. --input-shape sets another.", stacklevel=1)
            if tensor.dtype.hasobject or len(shape) > MAX_RANK:
                raise UnsupportedError(f"{has}. Export it with inputs of numbers, in at most {MAX_RANK} dimensions.")
            self._replace(index, replace(tensor, shape=shape))

    def _replace(self, index: int, tensor: Tensor) -> None:
        check_shape(self._name, tensor.name, tensor.shape, tensor.dtype)
        if self._tensors[index] in self._open_axes:
            self._open_axes[tensor] = self._open_axes.pop(self._tensors[index])
        self._tensors[index] = tensor

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise DamageError(f"it uses its tables over and over, as if it had {_READS_PER_BYTE} times its size")

    def _assigned_values(self) -> dict[Hashable, Array]:
        """Runs the subgraph that a CALL_ONCE names."""
        graph, states = self._walk(), self._variables.states({})
        if graph.inputs:
            raise DamageError("the subgraph that initialises its variables has inputs")
        graph, memory = replace(graph, states=tuple(states.values())), reference.Memory()
        check_graph(graph)
        reference.run(graph, [], memory)
        return {key: memory[state] for key, state in states.items()}

    def _walk(self) -> Graph:
        count = self._subgraph.OperatorsLength()
        if count > MAX_OPERATORS:
            raise DamageError(f"it lists {count:,} operators, and the limit is {MAX_OPERATORS:,}")
        inputs = self._tensors_at(self._subgraph, "Inputs")
        nodes = tuple(node for index in range(count) for node in self._nodes(self._subgraph.Operators(index)))
        graph = Graph(self._name, inputs, tuple(map(self._latest, self._tensors_at(self._subgraph, "Outputs"))), nodes)
        self._check_flow(graph)
        return graph

    def _check_flow(self, graph: Graph) -> None:
        known = {state.before for state in self._variables.states({}).values()} | set(self._handles)
        flow = [((), graph.inputs), *((node.given_inputs, node.outputs) for node in graph.nodes)]
        for reads, writes in [*flow, (graph.outputs, ())]:
            for tensor in reads:
                if tensor not in known and tensor.data is None:
                    raise DamageError(f"the tensor '{tensor.name}' is used before it is computed")
            for tensor in writes:
                if tensor in known or tensor.data is not None:
                    raise DamageError(f"the tensor '{tensor.name}' gets its values twice")
                known.add(tensor)
        if any(tensor in self._handles for tensor in graph.outputs):
            raise DamageError("one of its outputs is a variable's handle")

    def _tensors_at(self, table: Any, field: str) -> tuple[Tensor, ...]:
        return tuple(self._tensor(int(index)) for index in vector(table, field))

    def _nodes(self, operator: Any) -> list[Node]:
        count = self._model.OperatorCodesLength()
        code = self._model.OperatorCodes(checked(operator.OpcodeIndex(), count, "operator code"))
        name = builtin_name(code)
        if name == "CUSTOM":
            name = f"CUSTOM:{text(code.CustomCode())}"
        self._spend(4 * (operator.InputsLength() + operator.OutputsLength()) + operator.CustomOptionsLength())
        indices = vector(operator, "Inputs").tolist()
        inputs = tuple(None if index == -1 else self._tensor(index) for index in indices)
        outputs = self._tensors_at(operator, "Outputs")
        if values := unpacked(self._storage, name, inputs, outputs):
            return self._stored(values, vector(operator, "Outputs"))
        if any(each.quantization for each in outputs) and not self._blockwise.isdisjoint(indices):
            raise UnsupportedError(
                f"{self._name} has weights with blockwise scales in the integer layer '{outputs[0].name}'. "
                "Export it with float32 activations, or with a scale for each channel."
            )
        node = self._node(name, operator, inputs, outputs)
        if node and name == "WHILE" and self._is_main:
            return self._unrolled(node, operator)
        if node and name == "IF" and self._is_main:
            return self._branches(node, operator)
        return [node] if node else []

    def _branches(self, choice: Node, operator: Any) -> list[Node]:
        """An IF that cannot be written out stays, for the check to list."""
        table, indices = options_table("IfOptions", operator), vector(operator, "Outputs").tolist()
        first, second = map(self._inner, (table.ThenSubgraphIndex(), table.ElseSubgraphIndex()))
        if not (first and second and indices) or any(
            t.data is not None or t in self._variables for t in choice.outputs
        ):
            return [choice]
        nodes = written_out(choice, (first, second), self._made_up)
        for index, node in zip(indices, nodes[-len(indices) :], strict=False):
            self._replace(index, node.output)
        return nodes or [choice]

    def _unrolled(self, loop: Node, operator: Any) -> list[Node]:
        """A loop that cannot be unrolled stays, for the check to list."""
        table, indices = options_table("WhileOptions", operator), vector(operator, "Outputs").tolist()
        condition, body = map(self._inner, (table.CondSubgraphIndex(), table.BodySubgraphIndex()))
        if not condition or not body or any(t.data is not None or t in self._variables for t in loop.outputs):
            return [loop]
        carried = (loop.given_inputs, indices, condition.graph.inputs, body.graph.inputs, body.graph.outputs)
        if len(set(map(len, carried))) > 1 or len(condition.graph.outputs) != 1:
            raise DamageError(f"the loop '{loop.name}' does not suit its condition or its body")
        if not (unrolled := self._unroller.unroll(loop, condition, body)):
            return [loop]
        nodes, results = unrolled
        ends = []
        for index, declared, result in zip(indices, loop.outputs, results, strict=True):
            data = None if index in self._outputs or result.dtype != declared.dtype else result.data
            self._replace(index, replace(declared, shape=result.shape, data=data))
            # LiteRT leaves a result undefined if nothing reads it, so `verify` must not find it by its name.
            if data is None and index in self._indices_read:
                ends.append(Node("RESHAPE", (result,), (self._tensors[index],)))
        origin = Origin("WHILE", tuple(node.name for node in ends) or (loop.name,))
        return [replace(node, origin=origin) for node in (*nodes, *ends)]

    @cached_property
    def _indices_read(self) -> set[int]:
        indices = set(self._outputs.tolist())
        for operator in map(self._subgraph.Operators, range(self._subgraph.OperatorsLength())):
            self._spend(4 * operator.InputsLength())
            indices.update(vector(operator, "Inputs").tolist())
        return indices

    def _inner(self, subgraph: int) -> Subgraph | None:
        """A part of a loop, or a branch. None if it uses variables."""
        if not subgraph:
            return None
        reader = _Reader(self._storage, subgraph, in_loop=True)
        reader._allowance = self._allowance
        graph = reader._walk()
        self._allowance = reader._allowance
        return None if reader._variables.states({}) else Subgraph(graph, reader._open_axes)

    def _node(
        self, name: str, operator: Any, inputs: tuple[Tensor | None, ...], outputs: tuple[Tensor, ...]
    ) -> Node | None:
        if name in ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"):
            return self._resource_node(name, operator, inputs, outputs)
        if name == f"CUSTOM:{DETECTION}":
            return self._detection_node(operator, inputs)
        if name == f"CUSTOM:{NORMALIZE}":
            return self._normalize_node(operator, inputs, outputs)
        latest = tuple(tensor and self._latest(tensor) for tensor in inputs)
        for index in UPDATED_INPUTS.get(name, ()):
            if index >= len(inputs) or not (tensor := inputs[index]):
                raise DamageError(f"a {name} has no state")
            outputs += (self._new_value(tensor, tensor),)
        # A node is named after its output, so one that has none needs a stand-in to be reported by.
        outputs = outputs or (Tensor(self._unique(name, len(self._names)), (), np.dtype(object)),)
        return self._settled(Node(name, latest, outputs, read_options(name, operator)), vector(operator, "Outputs"))

    def _settled(self, node: Node, indices: Array) -> Node | None:
        """None if the node is arithmetic on shapes, whose readers then get a constant."""
        if self._in_loop or any(tensor.data is not None or tensor in self._variables for tensor in node.outputs):
            return node
        known = replace(node, inputs=node.with_tensors(self._scalars).inputs)
        node = known if node.operator == "RANGE" else node
        outputs = settled_outputs(node, self._open_axes)
        self._scalars |= float_scalars(replace(known, outputs=outputs))
        if any(tensor.data is not None for tensor in outputs) and np.isin(indices, self._outputs).any():
            outputs = tuple(replace(tensor, data=None) for tensor in outputs)
        for index, tensor in zip(indices.tolist(), outputs, strict=False):
            self._replace(index, tensor)
        return replace(node, outputs=outputs) if outputs[0].data is None else None

    def _resource_node(
        self, name: str, operator: Any, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]
    ) -> Node | None:
        if name == "CALL_ONCE":
            subgraph = options_table("CallOnceOptions", operator).InitSubgraphIndex()
            self._initialisers[subgraph] = None
            if not subgraph or not self._is_main or len(self._initialisers) > MAX_INITIALISERS:
                raise DamageError(f"its CALL_ONCE operators are nested, or call over {MAX_INITIALISERS} subgraphs")
            return None
        operands = [tensor for tensor in (*inputs, *outputs) if tensor]
        if len(operands) != (1 if name == "VAR_HANDLE" else 2):
            raise DamageError(f"a {name} has {len(operands)} tensors")
        if name == "VAR_HANDLE":
            table = options_table("VarHandleOptions", operator)
            self._handles[operands[0]] = (text(table.Container()), text(table.SharedName()))
            return None
        handle, value = operands
        if not (key := self._handles.get(handle)):
            raise DamageError(f"a {name} uses '{handle.name}', which is no variable's handle")
        if key not in self._variables:
            state_name = self._unique(key[1] or "variable", len(self._names))
            self._variables.declare(key, replace(value, name=state_name, data=None))
        if name == "READ_VARIABLE":
            return Node(name, (self._variables.read(key),), (value,))
        return Node(name, (self._latest(value),), (self._new_value(key, value),))

    def _detection_node(self, operator: Any, inputs: tuple[Tensor | None, ...]) -> Node:
        """Converters leave the shapes of its outputs open."""
        # Options that cannot be read stay at 0, which the operator refuses.
        options = stored_options(DetectionOptions, vector(operator, "CustomOptions").tobytes()) or DetectionOptions()
        for index, shape in zip(vector(operator, "Outputs").tolist(), options.output_shapes, strict=False):
            self._tensors[index] = replace(self._tensors[index], shape=shape)
        return Node("DETECTION_POSTPROCESS", inputs, self._tensors_at(operator, "Outputs"), options)

    def _normalize_node(self, operator: Any, inputs: Sequence[Tensor | None], outputs: tuple[Tensor, ...]) -> Node:
        data = vector(operator, "CustomOptions").tobytes()
        if not outputs or not (options := stored_options(NormalizeOptions, data) if data else NormalizeOptions()):
            raise DamageError(f"a {NORMALIZE} has no output, or options that are no FlexBuffers map")
        return Node("NORMALIZE", tuple(tensor and self._latest(tensor) for tensor in inputs), outputs, options)

    def _stored(self, values: Sequence[Array], indices: Array) -> list[Node]:
        """Makes constants of an operator's outputs. One that is the model's too must stay a layer."""
        nodes = []
        for index, data in zip(indices.tolist(), values, strict=True):
            output = self._tensors[index]
            if index in self._outputs:
                name = self._unique(f"{output.name}/values", index)
                nodes.append(Node("RESHAPE", (replace(output, name=name, data=data),), (output,)))
            else:
                self._tensors[index] = replace(output, data=data)
        return nodes

    def _latest(self, tensor: Tensor) -> Tensor:
        return self._variables.read(tensor) if tensor in self._variables else tensor

    def _new_value(self, key: Hashable, like: Tensor) -> Tensor:
        known = key in self._variables
        name = self._unique(f"{(self._variables.first(key) if known else like).name}/next", len(self._names))
        return self._variables.assign(key, name) if known else replace(like, name=name, data=None)

    def _tensor(self, index: int) -> Tensor:
        if index not in self._tensors:
            entry = self._file.entry(index)
            raw_name = entry.Name() or b""
            name = self._unique(text(raw_name) or "tensor", index)
            tensor = self._file.read(index, name)
            self._spend(len(raw_name) + 4 * len(tensor.quantization.scales if tensor.quantization else ()))
            if self._file.is_blockwise(index):
                self._blockwise.add(index)
            # A converter that does not know a tensor's rank writes it as a scalar.
            if tensor.data is None and ((axes := open_axes(entry)) or not tensor.shape):
                self._open_axes[tensor] = axes
            if entry.IsVariable() and index not in self._inputs:
                tensor = replace(tensor, data=None)
                self._variables.declare(tensor, tensor)
            self._tensors[index] = tensor
        return self._tensors[index]

    def _made_up(self, stem: str) -> str:
        return self._unique(stem, len(self._names))

    def _unique(self, name: str, index: int) -> str:
        while name in self._names:
            name = f"{name}#{index}"
        self._names.add(name)
        return name
