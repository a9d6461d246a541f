"""A `.tflite` as layers to quantise. Its main subgraph changes, its recurrent loops, and variables' first values."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrig.errors import InputError
from nnrig.frontends import MAX_FILE_SIZE, parse_model
from nnrig.frontends.input_shapes import InputShapes
from nnrig.graph import Array
from nnrig.quantizer.network import Layer, Plan, Weights, Written, stays_float
from nnrig.quantizer.tflite import lstm
from nnrig.quantizer.tflite.cells import LoopCell
from nnrig.quantizer.tflite.loops import loop_cell, loop_layer
from nnrig.quantizer.tflite.operators import INTEGER_FORMS, LSTM
from nnrig.quantizer.tflite.preparing import BIASES, with_float_weights, with_fused_clamps
from nnrig.quantizer.tflite.reader import read_document
from nnrig.quantizer.tflite.rewriting import Rewriting
from nnrig.quantizer.tflite.variables import variable_names, with_integer_starts
from nnrig.quantizer.tflite.writer import Operator, Subgraph, Tensor, constant, serialize

_STALE_METADATA = (
    "OfflineMemoryAllocation",
    "debug_metadata",
    "min_runtime_version",
    "model_control_dependencies",
    "reduced_precision_support",
)
"""These speak of the float model's tensors and operators."""


def _floats(tensors: Sequence[Tensor | None]) -> tuple[str, ...]:
    return tuple(each.name for each in tensors if each and each.dtype == "float32" and not each.is_variable)


class TfliteNetwork:
    long_bias: type[np.signedinteger] = np.int64
    integer_ends = True

    def __init__(self, data: bytes, name: str, input_shapes: InputShapes) -> None:
        document = read_document(data, name)
        main, self._former = with_fused_clamps(with_float_weights(document.subgraphs[0]))
        metadata = {key: value for key, value in document.metadata.items() if key not in _STALE_METADATA}
        self._document = replace(document, subgraphs=[main, *document.subgraphs[1:]], metadata=metadata)
        self._attachments, self._input_shapes = _attachments(data, name), input_shapes
        self.graph = parse_model(serialize(self._document), name, None, input_shapes)
        self._uses = Counter([*(t for each in main.operators for t in each.inputs), *main.inputs, *main.outputs])
        whiles = (each for each in main.operators if each.name == "WHILE")
        self._cells = {each.outputs[0]: loop_cell(each, self._document.subgraphs, self._uses) for each in whiles}
        self._loop_variables = self._read_by_loops(main)
        names = variable_names(self._document, self.graph)
        floats = set(map(names.get, self._loop_variables))
        self._variables = {handle: name for handle, name in names.items() if name not in floats}
        self.variables: Sequence[str] = list(dict.fromkeys(self._variables.values()))
        self.constants: Mapping[str, Array] = {
            t.name: t.data for t in main.tensors if t.data is not None and t.dtype == "float32"
        }
        self._parts = [(operator, self._layer(operator)) for operator in main.operators]
        self.layers: Sequence[Layer] = [layer for _, layer in self._parts if layer]

    def _cell(self, operator: Operator) -> LoopCell | None:
        return self._cells[operator.outputs[0]] if operator.name == "WHILE" else None

    def _read_by_loops(self, main: Subgraph) -> set[Tensor | None]:
        """The handles of the variables in which a stateful LSTM or GRU keeps its states. Eight bits are too few."""
        states = {each.inputs[at] for each in main.operators if (cell := self._cell(each)) for at in cell.states}
        return {each.inputs[0] for each in main.operators if each.name == "READ_VARIABLE" and each.outputs[0] in states}

    def _layer(self, operator: Operator) -> Layer | None:
        if cell := self._cell(operator):
            return loop_layer(operator, cell, self._uses)
        inputs, outputs = _floats(operator.inputs), _floats(operator.outputs)
        if operator.name == "SHAPE" or not (inputs or outputs):
            return None
        variable = self._variables.get(operator.inputs[0]) if operator.inputs else None
        name = operator.outputs[0].name if operator.outputs else f"{variable or inputs[0]}/next"
        aliases = (self._former[name],) if name in self._former else ()
        layer = Layer(name, operator.name, (variable, *inputs) if variable else inputs, outputs, aliases=aliases)
        if reason := self._obstacle(operator, layer):
            return replace(layer, obstacles=stays_float(reason))
        form = INTEGER_FORMS[operator.name]
        layer = replace(layer, rule=form.rule, fixed=form.fixed, bounds=form.bounds)
        if not form.int16:
            layer = replace(layer, obstacles={"int16": "LiteRT or TFLite Micro has no int16 form of it"})
        if operator.name in (*BIASES, LSTM):
            weights = _weights(operator) if operator.name in BIASES else None
            layer = replace(layer, inputs=tuple(each for each in inputs if each not in self.constants), weights=weights)
        return layer

    def _obstacle(self, operator: Operator, layer: Layer) -> str:
        if operator.name == "WHILE":
            return "its body is not the plain step of an LSTM or a GRU"
        if operator.name.endswith("_VARIABLE") and operator.inputs[0] in self._loop_variables:
            return "it holds a recurrent layer's state"
        if operator.name not in INTEGER_FORMS:
            return "nnrig knows no integer form of it that LiteRT and TFLite Micro run"
        if operator.name.endswith("_VARIABLE") and operator.inputs[0] not in self._variables:
            return "another subgraph uses the variable"
        states = [each for each in (*operator.inputs, *operator.outputs) if each and each.is_variable]
        if any(operator.name != LSTM or self._uses[each] > 1 for each in states):
            return "it shares a state with other layers"
        if operator.name == LSTM and not lstm.has_integer_form(operator):
            return "it has peepholes, a projection, a coupled gate or an activation other than tanh"
        if operator.name in (*BIASES, LSTM):
            source = operator.inputs[2 if operator.name == "TRANSPOSE_CONV" else 0]
            if not source or [name for name in layer.inputs if name not in self.constants] != [source.name]:
                return "its weights vary, or its input is constant"
        return ""

    def with_weights(self, weights: Mapping[Layer, Weights]) -> "TfliteNetwork":
        main, *others = self._document.subgraphs
        operators = [
            _with_weights(each, weights[layer]) if layer and layer in weights else each for each, layer in self._parts
        ]
        return TfliteNetwork(
            self._file([replace(main, operators=operators), *others]), self.graph.name, self._input_shapes
        )

    def write(self, plan: Plan) -> Written:
        main, *others = self._document.subgraphs
        rewriting = Rewriting(main, others, self.graph, plan)
        for operator, layer in self._parts:
            if layer and plan.precisions[layer] != "float32" and (cell := self._cell(operator)):
                rewriting.add_loop(operator, layer, cell)
            else:
                rewriting.add(operator, layer)
        starts = with_integer_starts(
            main, rewriting.others, {key: plan.forms[name] for key, name in self._variables.items()}
        )
        return Written(self._file([rewriting.finish(), *starts]), rewriting.names)

    def _file(self, subgraphs: Sequence[Subgraph]) -> bytes:
        file = io.BytesIO(serialize(replace(self._document, subgraphs=subgraphs)))
        if self._attachments:
            with zipfile.ZipFile(file, "a") as archive:
                for entry, content in self._attachments:
                    archive.writestr(entry, content)
        return file.getvalue()


def _weights(operator: Operator) -> Weights:
    filters, bias = operator.inputs[1], (*operator.inputs, None)[BIASES[operator.name]]
    assert filters and filters.data is not None
    axis = 3 if operator.name == "DEPTHWISE_CONV_2D" else 0
    biases = bias.data.ravel() if bias and bias.data is not None else np.zeros(filters.shape[axis])
    return Weights(operator.outputs[0].name, filters.data, axis, biases)


def _with_weights(operator: Operator, weights: Weights) -> Operator:
    assert weights.bias is not None
    roles = {"filters": weights.values, "offsets": weights.bias}
    tensors = (constant(f"{weights.node}/{role}", each.astype(np.float32)) for role, each in roles.items())
    return replace(operator, inputs=[operator.inputs[0], *tensors])


def _attachments(data: bytes, name: str) -> list[tuple[zipfile.ZipInfo, bytes]]:
    """TFLite's metadata tools append label lists to a model, as a zip archive."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return []
    try:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_SIZE:
            raise ValueError
        return [(entry, archive.read(entry)) for entry in archive.infolist()]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError) as error:
        raise InputError(f"The files that are appended to {name} are damaged or vast. Export it again.") from error
