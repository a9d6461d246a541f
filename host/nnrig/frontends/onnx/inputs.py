"""Reads the shapes that a model declares, and gives its inputs fixed ones."""

from collections.abc import Sequence

from onnx import ValueInfoProto

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends.input_shapes import InputShapes, shapes_by_input
from nnrig.frontends.onnx.doubles import narrow_type
from nnrig.frontends.onnx.layer import text_of
from nnrig.frontends.onnx.storage import numpy_type
from nnrig.graph import Shape, Tensor, size_limits

_Declared = tuple[int | str, ...]
"""A dynamic dimension has a name, or is "?"."""


def declared_shape(value: ValueInfoProto) -> _Declared | None:
    if not value.type.tensor_type.HasField("shape"):
        return None
    dimensions = value.type.tensor_type.shape.dim
    return tuple(
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else text_of(each.dim_param) or "?"
        for each in dimensions
    )


def declared_tensor(name: str, value: ValueInfoProto) -> Tensor | None:
    kind = value.type.tensor_type
    if declared_shape(value) is None or not kind.elem_type or not all(d.HasField("dim_value") for d in kind.shape.dim):
        return None
    return Tensor(name, tuple(each.dim_value for each in kind.shape.dim), numpy_type(kind.elem_type))


def read_inputs(model: str, values: Sequence[ValueInfoProto], input_shapes: InputShapes) -> list[Tensor]:
    declared = {text_of(value.name): declared_shape(value) for value in values}
    given = shapes_by_input(model, list(declared), input_shapes)
    sizes = _named_sizes(model, declared, given)
    tensors = []
    for value in values:
        name = text_of(value.name)
        if not value.type.HasField("tensor_type"):
            raise UnsupportedError(f"The input '{name}' of {model} is no tensor. Export it with tensors as inputs.")
        shape = given[name] if name in given else _default_shape(model, name, declared[name], sizes)
        tensors.append(Tensor(name, shape, narrow_type(numpy_type(value.type.tensor_type.elem_type))))
        for limit in size_limits(tensors[-1]):
            raise UnsupportedError(f"The input '{name}' of {model} has {limit}. Give it another shape.")
    return tensors


def _describe(shape: _Declared) -> str:
    return f"[{', '.join(map(str, shape))}]"


def _named_sizes(model: str, declared: dict[str, _Declared | None], given: dict[str, Shape]) -> dict[int | str, int]:
    """Dimensions of the same name have the same size, in all inputs."""
    sizes: dict[int | str, int] = {}
    for name, shape in given.items():
        own = declared[name]
        if own is None:
            continue
        if len(own) != len(shape) or any(isinstance(a, int) and a != b for a, b in zip(own, shape, strict=True)):
            raise InputError(
                f"The input '{name}' of {model} has the shape {_describe(own)}, which {_describe(shape)} does not fit. "
                "--input-shape sets only the dynamic dimensions."
            )
        sizes |= {a: b for a, b in zip(own, shape, strict=True) if isinstance(a, str) and a != "?"}
    batches = {own[0]: 1 for own in declared.values() if own and isinstance(own[0], str) and own[0] != "?"}
    return batches | sizes


def _default_shape(model: str, name: str, own: _Declared | None, sizes: dict[int | str, int]) -> Shape:
    def size(axis: int, each: int | str) -> int | None:
        if isinstance(each, int):
            return each
        return sizes.get(each, 1 if axis == 0 or "batch" in each.lower() else None)

    shape = [size(axis, each) for axis, each in enumerate(own or ())]
    if own is None or None in shape:
        has = f"the dynamic shape {_describe(own)}" if own else "no shape"
        example = "x".join(str(each or "N") for each in shape) or "1xN"
        raise InputError(f"The input '{name}' of {model} has {has}. Fix it with --input-shape '{name}={example}'.")
    return tuple(each or 0 for each in shape)
