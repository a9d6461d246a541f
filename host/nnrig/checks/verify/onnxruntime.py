"""What onnxruntime computes, layer by layer, with its optimiser off."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends import onnx as frontend
from nnrig.frontends.cutting import ended_at
from nnrig.graph import Array, Graph
from nnrig.samples.arrays import Samples

_DOUBLE = 11
"""ONNX's number for the type."""
_PRODUCTS: Mapping[str, tuple[int | None, int, int]] = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), (2, 3, 5)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (2, 1, 3)),
    "MatMulIntegerToFloat": (4, 1, 5),
    "DynamicQuantizeMatMul": (None, 1, 3),
}
"""Which inputs are the input's zero point (None if the input is always uint8), the weights, and their zero point."""


def onnxruntime_values(path: Path, graph: Graph, samples: Samples) -> Iterator[Mapping[str, Array]]:
    if not frontend.recognises(path.read_bytes()):
        raise InputError(f"onnxruntime runs only ONNX models, and {path.name} is not one. Try --against litert.")
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError("onnxruntime is not installed. Run `pip install onnxruntime`.") from error
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    states = {state.before.name: state.initial.copy() for state in graph.states}
    try:
        model = _with_inner_outputs(path, graph)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        names = [output.name for output in model.graph.output]
        doubles = {each.name for each in model.graph.input if each.type.tensor_type.elem_type == _DOUBLE}
        for index in range(len(samples)):
            inputs = {tensor.name: values for tensor, values in zip(graph.inputs, samples[index], strict=True)}
            feeds = {name: x.astype(np.float64) if name in doubles else x for name, x in (inputs | states).items()}
            results = zip(names, session.run(names, feeds), strict=True)
            values = {name: _as_ours(result, graph.labels) for name, result in results}
            states = {state.before.name: values[state.after.name] for state in graph.states}
            yield values
    except Exception as error:  # Its exceptions have no common base.
        said = " ".join(str(error).split())
        raise UnsupportedError(
            f"onnxruntime cannot run {path.name} ({said}). Compare with recorded outputs."
        ) from error


def _as_ours(result: Any, labels: Sequence[str]) -> Array:
    """A ZipMap's maps become rows, names their indices, and float64 float32."""
    if isinstance(result, list):
        result = np.array([[row[key] for key in _in_order(row, labels)] for row in result], np.float32)
    if result.dtype.kind == "O":
        return np.array([labels.index(name) for name in result.flat], np.int64).reshape(result.shape)
    return np.asarray(result, np.float32 if result.dtype == np.float64 else None)


def _in_order(classes: Iterable[Any], labels: Sequence[str]) -> list[Any]:
    return sorted(classes, key=(lambda each: labels.index(str(each))) if labels else None)


def _with_inner_outputs(path: Path, graph: Graph) -> Any:
    """Tensors inside a branch or a function cannot be outputs."""
    import onnx

    model = onnx.load_from_string(ended_at(path.read_bytes(), path.name, graph.ends))
    onnx.load_external_data_for_model(model, str(path.parent))
    ours = {tensor.name for node in graph.nodes for tensor in node.source_outputs}
    wanted = ours - {output.name for output in model.graph.output}
    inner = (name for node in model.graph.node for name in node.output if name in wanted)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    _make_weights_unsigned(model)
    return model


def _make_weights_unsigned(model: Any) -> None:
    """On x86 without VNNI, onnxruntime's sums of uint8 times int8 saturate. Those of uint8 times uint8 are right."""
    from onnx import TensorProto, numpy_helper

    stored = {each.name: each for each in model.graph.initializer}
    unsigned = {name for name, each in stored.items() if each.data_type == TensorProto.UINT8}
    unsigned.update(
        name for node in model.graph.node if node.op_type == "DynamicQuantizeLinear" for name in node.output
    )
    for index, node in enumerate(model.graph.node):
        if node.op_type not in _PRODUCTS:
            continue
        input_zero, *places = _PRODUCTS[node.op_type]
        names = dict(enumerate(node.input))
        is_signed = [names.get(at) in stored and stored[names[at]].data_type == TensorProto.INT8 for at in places]
        if all(is_signed) and (input_zero is None or names.get(input_zero) in unsigned):
            for at in places:
                shifted = np.asarray(numpy_helper.to_array(stored[node.input[at]]).view(np.uint8) ^ 0x80)
                node.input[at] += f"/unsigned{index}"
                model.graph.initializer.append(numpy_helper.from_array(shifted, node.input[at]))
