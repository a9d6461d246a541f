"""Reads an ONNX file. No size, name or order in it is trusted."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import FunctionProto, ModelProto, NodeProto, defs

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.input_shapes import InputShapes
from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.doubles import narrowed
from nnrig.frontends.onnx.inputs import read_inputs
from nnrig.frontends.onnx.layer import ObstacleError, domain_of, qualified, text_of
from nnrig.frontends.onnx.scope import Reading
from nnrig.frontends.onnx.storage import Storage
from nnrig.frontends.onnx.translators.sequences import TensorSequence
from nnrig.frontends.onnx.walk import MAX_LAYERS, MAX_NESTING, Walk
from nnrig.graph import Graph, Node, Tensor, size_limits
from nnrig.ops.operator import ANY_TYPE
from nnrig.ops.registry import Obstacle, ObstaclesError

OLDEST_OPSET = 7


def read_graph(data: bytes, name: str, folder: Path | None, input_shapes: InputShapes) -> Graph:
    try:
        model = ModelProto.FromString(data)
    except DecodeError as error:
        raise InputError(
            f"{name} is cut short or damaged: its {len(data):,} bytes are no ONNX model. Copy or export it again."
        ) from error
    try:
        return _graph(model, name, Storage(name, folder), input_shapes)
    except DamageError as error:
        raise error.in_model(name) from error
    except ObstacleError as error:
        raise UnsupportedError(f"{name} is a model {error.what}, which nnrig cannot run. {error.advice}") from error


def _graph(model: ModelProto, name: str, storage: Storage, input_shapes: InputShapes) -> Graph:
    source = model.graph
    # Older exporters list the weights among the inputs.
    stored = {each.name for each in source.initializer}
    given = [value for value in source.input if value.name not in stored]
    if not given or not source.output:
        raise DamageError("it has no inputs or no outputs")
    if len({text_of(value.name) for value in given}) < len(given):
        raise DamageError("two inputs have the same name")
    functions = {qualified(each.domain, each.name, each.overload): each for each in model.functions}
    if _count_layers(source.node, functions, {}) > MAX_LAYERS:
        raise UnsupportedError(f"{name} has over {MAX_LAYERS:,} layers, which is the limit. Split the model.")

    inputs = read_inputs(name, given, input_shapes)
    names = [*stored, *(value.name for value in given), *(output for node in source.node for output in node.output)]
    declared = {text_of(value.name): value for value in (*source.value_info, *source.output)}
    reading = Reading(Builder(storage, map(text_of, names)), _opset(model, name), functions, declared)
    scope = Walk(reading, ChainMap({tensor.name: tensor for tensor in inputs}))
    outputs = [narrowed(scope.tensor(value)) for value in scope.run_graph(source) if value]
    for tensor in (*inputs, *outputs):
        limits = size_limits(tensor) if tensor.dtype.name in ANY_TYPE else [f"the type {tensor.dtype.name}"]
        for limit in ["a sequence, which is no tensor"] if isinstance(tensor, TensorSequence) else limits:
            advice = "Export the model with float32 or integer tensors at its ends."
            reading.obstacles[f"an input or output with {limit}", advice].append(tensor.name)
    if reading.obstacles:
        raise ObstaclesError(name, [Obstacle(*key, tuple(layers)) for key, layers in reading.obstacles.items()])
    nodes, labels = tuple(reading.builder.nodes), reading.builder.classes.labels
    return _with_input_scales(Graph(name, tuple(inputs), tuple(outputs), nodes, labels=labels))


def _opset(model: ModelProto, name: str) -> int:
    versions = [each.version for each in model.opset_import if not domain_of(each.domain)]
    if not model.opset_import:
        raise DamageError("it names no opset")
    newest = defs.onnx_opset_version()
    version = max(versions, default=newest)
    if version < OLDEST_OPSET:
        raise UnsupportedError(f"{name} uses opset {version}; nnrig reads {OLDEST_OPSET} to {newest}. Export it anew.")
    if version > newest:
        raise UnsupportedError(
            f"{name} uses opset {version}; the installed onnx package knows up to {newest}. "
            "Run `pip install --upgrade onnx`, or export the model with an older opset."
        )
    return int(version)


def _count_layers(
    nodes: Iterable[NodeProto], functions: Mapping[str, FunctionProto], counted: dict[str, int], depth: int = 0
) -> int:
    """With each call of a function written out."""
    if depth > MAX_NESTING:
        raise DamageError(f"its functions and branches nest over {MAX_NESTING} deep, or a function calls itself")
    count = 0
    for node in nodes:
        operator = qualified(node.domain, node.op_type, node.overload)
        if operator in functions and operator not in counted:
            counted[operator] = _count_layers(functions[operator].node, functions, counted, depth + 1)
        branches = (each.g.node for each in node.attribute if each.HasField("g"))
        count += 1 + counted.get(operator, 0) + sum(_count_layers(b, functions, counted, depth + 1) for b in branches)
    return count


def _with_input_scales(graph: Graph) -> Graph:
    """An integer input has no scale of its own. If all its readers give it the same one, it takes that."""
    readers: dict[Tensor, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for tensor in node.given_inputs:
            readers[tensor].append(node)
    scaled = {}
    for tensor in graph.inputs:
        labels = [node.output.quantization if node.operator == "RESHAPE" else None for node in readers[tensor]]
        if labels and labels[0] and all(each is labels[0] for each in labels) and tensor not in graph.outputs:
            scaled[tensor] = replace(tensor, quantization=labels[0])
    inputs = tuple(scaled.get(tensor, tensor) for tensor in graph.inputs)
    return replace(graph, inputs=inputs, nodes=tuple(node.with_tensors(scaled) for node in graph.nodes))
