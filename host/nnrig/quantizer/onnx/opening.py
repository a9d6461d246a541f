"""Loads an ONNX model whole, in an opset that can say what the quantiser needs. The frontend has checked it."""

from pathlib import Path

from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    helper,
    inliner,
    numpy_helper,
    shape_inference,
    version_converter,
)

from nnrig.errors import UnsupportedError
from nnrig.frontends.onnx.layer import domain_of
from nnrig.frontends.onnx.storage import Storage, external_tensors

_PER_CHANNEL_OPSET, _NEW_TYPES_OPSET = 13, 21


def opset_of(model: ModelProto) -> int:
    return max((each.version for each in model.opset_import if not domain_of(each.domain)), default=0)


def branches(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def open_model(data: bytes, path: Path, has_new_types: bool) -> tuple[ModelProto, list[Path]]:
    """Also gives the files that hold its external data. The new types are int16 and int4."""
    model = ModelProto.FromString(data)
    if any(each.type.tensor_type.elem_type == TensorProto.DOUBLE for each in model.graph.input):
        raise UnsupportedError(f"{path.name} takes float64, which ONNX cannot quantise. Export it for float32 inputs.")
    try:
        model = inliner.inline_local_functions(model) if model.functions else model
    except Exception as error:  # Its exceptions have no common base.
        raise UnsupportedError(f"onnx cannot write out the functions of {path.name}. Export it without.") from error
    storage, files = Storage(path.name, path.parent), []
    for tensor in external_tensors(model.graph):
        files += [path.parent / entry.value for entry in tensor.external_data if entry.key == "location"]
        tensor.CopyFrom(numpy_helper.from_array(storage.read(tensor), tensor.name))

    if not all(each.HasField("type") for each in model.graph.output):  # As after --end-at. Other tools want them.
        model = shape_inference.infer_shapes(model)

    # Older exporters list the weights among the inputs, which tells runtimes that they may vary.
    stored = {each.name for each in model.graph.initializer}
    for value in [each for each in model.graph.input if each.name in stored]:
        model.graph.input.remove(value)
    return in_needed_opset(model, path.name, has_new_types), files


def in_needed_opset(model: ModelProto, name: str, has_new_types: bool) -> ModelProto:
    needed = _NEW_TYPES_OPSET if has_new_types else _PER_CHANNEL_OPSET
    model.ir_version = max(model.ir_version, helper.find_min_ir_version_for([helper.make_opsetid("", needed)]))
    if (opset := opset_of(model)) >= needed:
        return model
    try:
        return version_converter.convert_version(model, needed)
    except Exception as error:
        said = " ".join(str(error).split())[-200:]
        raise UnsupportedError(
            f"{name} uses opset {opset}, and onnx cannot raise it to {needed}, which "
            f"{'int16 and int4 need' if has_new_types else 'scales per channel need'} ({said}). "
            "Export it with that opset."
        ) from error
