"""Operators that the user brings: a numpy twin for the reference, and a C callback for the runtime."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Graph, Node, describe_shape
from nnrig.ops.operator import ANY_TYPE, Operator, no_limits

Twin = Callable[..., object]

SOURCES: dict[str, Path] = {}
"""By operator: the C file that is built into `native` and into firmware. Exactly one defines `nn_user_operators`."""
TWINS: dict[str, Twin | None] = {}
_SCRIPTS: dict[str, Path] = {}
"""By operator: the file of --custom that registered it."""


@dataclass(frozen=True)
class CustomOptions:
    data: bytes = b""
    """As the model stores them."""
    values: Mapping[str, object] = field(default_factory=dict)
    """The same by name, if they are a FlexBuffer map, as TensorFlow's converter writes."""


def user_sources() -> tuple[Path, ...]:
    return tuple(sorted(set(SOURCES.values())))


@contextmanager
def registering_from(script: Path) -> Iterator[None]:
    known = set(TWINS)
    yield
    _SCRIPTS.update(dict.fromkeys(TWINS.keys() - known, script))


def scripts_for(graph: Graph) -> dict[str, Path | None]:
    """For each operator of the user's in it. None for one that was registered from Python."""
    names = (node.operator.removeprefix("CUSTOM:") for node in graph.nodes if node.operator.startswith("CUSTOM:"))
    return {name: _SCRIPTS.get(name) for name in names if name in TWINS}


def custom_operator(name: str, twin: Twin | None) -> Operator:
    return Operator(
        f"CUSTOM:{name}",
        0,
        lambda node: [tensor.shape for tensor in node.outputs],
        no_limits,
        partial(_reference, name, twin),
        types=(*ANY_TYPE, "uint16", "uint32", "uint64", "float16", "float64"),
        by_user=True,
    )


def _reference(name: str, twin: Twin | None, node: Node, *inputs: Array | None) -> tuple[Array, ...]:
    if twin is None:
        raise InputError(f"The reference needs a numpy twin of the operator {name}. Pass one to register_operator.")
    try:
        given = twin(node, *(None if array is None else array.copy() for array in inputs))
        results = tuple(map(np.asarray, given if isinstance(given, tuple) else (given,)))
    except Exception as error:
        raise InputError(f"The twin of {name} failed at layer '{node.name}': {error!r}. Correct it.") from error
    if [(array.shape, array.dtype.kind) for array in results] != [(t.shape, t.dtype.kind) for t in node.outputs]:
        raise InputError(
            f"The twin of {name} gave {', '.join(f'{describe_shape(a.shape)} {a.dtype}' for a in results)} at layer "
            f"'{node.name}', where the model has {', '.join(tensor.describe() for tensor in node.outputs)}. Correct it."
        )
    return tuple(array.astype(tensor.dtype) for array, tensor in zip(results, node.outputs, strict=True))
