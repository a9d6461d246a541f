"""Every operator by name, and the check of a whole graph against them."""

import importlib
import pkgutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from nnrig import ops
from nnrig.errors import InputError, UnsupportedError
from nnrig.graph import MAX_RANK, Graph, Node, describe_shape
from nnrig.ops.custom import SOURCES, TWINS, Twin, custom_operator
from nnrig.ops.operator import MalformedError, Operator, require

_NAMES_SHOWN = 3
_USERS_OF_THE_REGISTRY = {"nnrig.ops.reference", "nnrig.ops.registry"}


def _discover() -> dict[str, Operator]:
    found: dict[str, Operator] = {}
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        if module.name not in _USERS_OF_THE_REGISTRY:
            declared = getattr(importlib.import_module(module.name), "OPERATORS", ())
            for operator in declared:
                assert found.setdefault(operator.name, operator) is operator, f"{operator.name} is declared twice"
    return dict(sorted(found.items()))


OPERATORS = _discover()


def register_operator(name: str, twin: Twin | None = None, source: str | Path | None = None) -> None:
    """Let models in this process use the custom operator `name`.

    `twin(layer, *arrays)` computes it in numpy, for the reference. `source` is a C file with its callback, which is
    then built into the `native` target and into a simulated board's firmware.
    """
    operator = custom_operator(name, twin)
    if not OPERATORS.get(operator.name, operator).by_user:
        raise InputError(f"nnrig has the operator {name} already. Remove its registration.")
    if source and not Path(source).is_file():
        raise InputError(f"The C file {source} of the operator {name} is missing. Check the path.")
    OPERATORS[operator.name] = operator
    TWINS[name] = twin
    SOURCES.pop(name, None)
    if source:
        SOURCES[name] = Path(source).resolve()


@dataclass(frozen=True)
class Obstacle:
    """One thing that nnrig cannot run, and the layers that use it."""

    what: str
    advice: str
    layers: tuple[str, ...]


class ObstaclesError(UnsupportedError):
    def __init__(self, model: str, obstacles: list[Obstacle]) -> None:
        lines = [f"  {each.what}: {_some(each.layers)}. {each.advice}" for each in obstacles]
        super().__init__("\n".join([f"{model} uses what nnrig cannot run:", *lines]))
        self.obstacles = obstacles
        self.ends: list[str] = []
        """Where the model can be cut so that it meets none of them, if anywhere."""


def check_graph(graph: Graph) -> None:
    """Raise InputError at the first malformed node, or one ObstaclesError that lists all that is missing."""
    layers_by_reason = defaultdict(list)
    for node in graph.nodes:
        try:
            for reason in input_obstacles(node) or obstacles_of(node):
                layers_by_reason[reason].append(node.name)
        except MalformedError as error:
            if layers_by_reason:
                continue  # The shapes after an unsupported layer may be unknown.
            raise InputError(
                f"{graph.name} is damaged: layer '{node.name}' is a {node.operator}, but {error}. "
                "Export the model again."
            ) from error
    if layers_by_reason:
        obstacles = [Obstacle(*reason, tuple(dict.fromkeys(layers))) for reason, layers in layers_by_reason.items()]
        raise ObstaclesError(graph.name, obstacles)


def input_obstacles(node: Node) -> list[tuple[str, str]]:
    """What keeps even the node's shapes from being known, each with what to do about it."""
    name, operator = node.operator, OPERATORS.get(node.operator)
    if not operator:
        advice = "Build it from the operators in docs/operators.md."
        if name in ("WHILE", "IF"):
            advice = "Export the model with fixed shapes and its loops unrolled, so that no branch is left."
        elif name.startswith("CUSTOM:FlexTensorList"):
            advice = "Give each Keras Input batch_size=1, and convert the model without SELECT_TF_OPS."
        elif name.startswith("CUSTOM:Flex"):
            advice = "It needs TensorFlow itself. Convert the model without SELECT_TF_OPS."
        elif name.startswith("CUSTOM:"):
            advice = "Bring it with --custom: see docs/custom-operators.md."
        return [(f"operator {name}", advice)]
    required = node.inputs[: operator.required_inputs]
    require(len(required) == operator.required_inputs and all(required), "an input is missing")
    require(node.outputs, "it has no output")
    for at, tensor in enumerate((*node.inputs, *node.outputs)):
        # An empty list of axes or sizes has a meaning.
        may_be_empty = at < len(node.inputs) and (at in operator.constant_inputs or (name, at) == ("RESHAPE", 1))
        if tensor and tensor.dtype.hasobject:
            return [(f"{name} on tensors that are not real numbers", "Export it with real numbers.")]
        if tensor and (len(tensor.shape) > MAX_RANK or not (tensor.volume or may_be_empty)):
            return [(f"{name} on empty tensors, or ones of over {MAX_RANK} dimensions", "Export it with other shapes.")]
    typed = node.optional_input(operator.typed_input)
    if typed and typed.dtype.name not in operator.types:
        return [(f"{name} on {typed.dtype.name}", f"Export it as {' or '.join(operator.types)}.")]
    if any(tensor and tensor.data is None for tensor in map(node.optional_input, operator.constant_inputs)):
        return [(f"{name} with axes or sizes that depend on the input", "Export it with constant ones.")]
    return []


def obstacles_of(node: Node) -> list[tuple[str, str]]:
    """What else stands in the way of a node that has no `input_obstacles`."""
    name, operator = node.operator, OPERATORS[node.operator]
    expected, declared = list(operator.shapes(node)), [tensor.shape for tensor in node.outputs]
    require(
        expected == declared,
        f"its output is declared as {', '.join(map(describe_shape, declared))} "
        f"where its inputs give {', '.join(map(describe_shape, expected))}",
    )
    return [(f"{name} with {limit}", "Export it without that.") for limit in operator.limits(node)]


def _some(names: tuple[str, ...]) -> str:
    shown = ", ".join(f"'{name}'" for name in names[:_NAMES_SHOWN])
    return shown + (f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else "")
