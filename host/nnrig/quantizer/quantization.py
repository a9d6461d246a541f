"""`quantize`, from a float model's file to an integer model's."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from nnrig.compiler import CompileOptions
from nnrig.device import Progress, no_progress
from nnrig.errors import InputError, UnsupportedError
from nnrig.files import check_output_path, write_file
from nnrig.frontends import parse_model, read_file, tflite
from nnrig.graph import Array, Graph, Tensor
from nnrig.harness.options import Texts, as_texts, compile_options
from nnrig.nnm.reader import is_nnm
from nnrig.ops.convolution.channels import Channels
from nnrig.quantizer import accuracy
from nnrig.quantizer.calibration import Calibration, from_arrays, from_file
from nnrig.quantizer.measuring import Deviations, measure, relative
from nnrig.quantizer.network import Layer, Network, Plan, Precision
from nnrig.quantizer.options import Ends, QuantizeOptions, Scheme
from nnrig.quantizer.planning import make_plan
from nnrig.quantizer.precisions import Choice, choose, matching
from nnrig.quantizer.ranges import Method, is_empty
from nnrig.quantizer.report import Accuracy, EndReport, LayerReport, OutputReport, QuantizeReport
from nnrig.quantizer.scales import bounds_of
from nnrig.quantizer.statistics import WEIGHTED, observe
from nnrig.targets import Model
from nnrig.wording import listed, short_name

AnyPath = str | os.PathLike[str]
MOST_MEASURED = 16
T = TypeVar("T")


def quantize(
    model: AnyPath,
    calibration: AnyPath | Array | Sequence[Array],
    output: AnyPath,
    *,
    scheme: Scheme = "int8",
    ranges: Method = "mse",
    percentile: float | None = None,
    bias_correction: bool = True,
    keep_float: Texts = None,
    keep_int16: Texts = None,
    io: Ends | None = None,
    test: AnyPath | None = None,
    labels: AnyPath | None = None,
    output_index: int = 0,
    stream: bool = False,
    input_shapes: Texts = None,
    tie_states: Texts = None,
    progress: Progress = no_progress,
) -> QuantizeReport:
    """Writes an integer model in the format of the float one. The options are those of `nnrig quantize`.

    `calibration` is a `.npz` or a `.npy`, an array, or a list with an array for each of the model's inputs.
    """
    options = QuantizeOptions(
        scheme, ranges, percentile, bias_correction, as_texts(keep_float), as_texts(keep_int16), io
    )
    reading = compile_options(input_shapes=input_shapes, tie_states=tie_states)
    path, destination = Path(model), Path(output)
    data_path = Path(calibration) if isinstance(calibration, str | os.PathLike) else None
    test_path, labels_path = (Path(each) if each else None for each in (test, labels))
    check_output_path(destination, path, data_path, test_path, labels_path)
    data = read_file(path)
    source = _float_model(data, path, reading)
    network = _network(data, path, destination, source, options)
    kept: dict[Layer, Precision] = dict.fromkeys(matching(network.layers, options.keep_int16), "int16")
    kept |= dict.fromkeys(matching(network.layers, options.keep_float), "float32")

    if isinstance(calibration, str | os.PathLike):
        samples = from_file(Path(calibration), source.inputs)
    else:
        arrays = [calibration] if isinstance(calibration, np.ndarray) else calibration
        samples = from_arrays([np.asarray(array) for array in arrays], source.inputs)
    test_path = test_path or (data_path if samples.has_labels else None)
    if labels_path and not test_path:
        raise InputError("--labels names the classes, and no sample has a label. Give --test with a labelled set.")
    labelled = accuracy.read_labelled(test_path, source, labels_path, output_index) if test_path else None

    counted = _counted(samples.samples(source.inputs), "Calibrating", samples.count, progress)
    statistics = observe(Model(network.graph, reading).graph, counted)
    choices = choose(network, statistics.spreads, "int8" if scheme == "int8" else "int16", kept)
    precisions = {layer: choice.precision for layer, choice in choices.items()}
    if set(precisions.values()) <= {"float32"}:
        reasons = [f"{layer.operator} ({each.reason})" for layer, each in choices.items() if each.reason]
        why = listed(list(dict.fromkeys(reasons))) or "none computes with floats"
        raise UnsupportedError(f"No layer of {path.name} would become integer: {why}. Use the model as it is.")
    plan = make_plan(network, statistics, precisions, options, dict(reading.tie_states))
    written = network.write(plan)

    result = Model(parse_model(written.data, destination.name, None, reading.input_shapes), reading)
    names = {name: written.names.get(name, name) for name in plan.forms}
    count, measured = _measured(samples, source.graph)
    counted = _counted(measured, "Measuring", count, progress)
    deviations = measure(source.graph, result.graph, names, bounds_of(network), counted)
    notes, scored = list(_notes(result.graph, plan)), None
    if labelled:
        before, after = (accuracy.score(each, labelled, stream, progress) for each in (source, result))
        scored = Accuracy(labelled.path.name, after.samples, before.accuracy, after.accuracy)
        notes += [*after.notes, *(f"Left out {name}: {why}." for name, why in after.tally.bad[:3])]
    write_file(destination, written.data)
    outputs = zip(result.outputs, deviations.outputs, strict=True)
    return QuantizeReport(
        path.name,
        destination,
        len(data),
        len(written.data),
        samples.count,
        count,
        tuple(map(_end, result.inputs)),
        tuple(OutputReport(**vars(_end(t)), rms_error=d.rms, relative_error=relative([d])) for t, d in outputs),
        tuple(_layers(result.graph, choices, deviations)),
        scored,
        tuple(notes),
    )


def _float_model(data: bytes, path: Path, reading: CompileOptions) -> Model:
    if is_nnm(data):
        raise InputError(f"{path.name} is compiled already. Give the float .tflite or .onnx that it was made from.")
    graph = parse_model(data, path.name, path.parent, reading.input_shapes)
    for node in graph.nodes:
        if node.operator != "RESHAPE" and node.output.quantization and node.output.dtype.kind in "iu":
            raise InputError(
                f"{path.name} is quantised already: '{short_name(node.name)}' is {node.output.dtype.name}. "
                "Give the float model that it was made from."
            )
    return Model(graph, reading)


def _network(data: bytes, path: Path, destination: Path, source: Model, options: QuantizeOptions) -> Network:
    suffix, others = (".tflite", (".onnx", ".nnm")) if tflite.recognises(data) else (".onnx", (".tflite", ".nnm"))
    if destination.suffix.lower() in others:
        raise InputError(f"The result is a {suffix} file, as {path.name} is. Use -o {destination.with_suffix(suffix)}.")
    if suffix == ".tflite":
        from nnrig.quantizer.tflite.network import TfliteNetwork

        return TfliteNetwork(data, path.name, source.options.input_shapes)
    from nnrig.quantizer.onnx.network import OnnxNetwork
    from nnrig.quantizer.onnx.opening import open_model

    assert isinstance(source.source, Graph)
    proto, files = open_model(data, path, has_int16=options.scheme == "16x8" or bool(options.keep_int16))
    check_output_path(destination, *files)
    return OnnxNetwork(proto, source.source, source.options.input_shapes)


def _counted(items: Iterable[T], task: str, count: int, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(task, done, count)
        yield item
    progress(task, count, count)


def _measured(samples: Calibration, graph: Graph) -> tuple[int, Iterator[list[Array]]]:
    """Spread evenly, since sets are often sorted by class. A model with state needs them in a row."""
    count = min(samples.count, MOST_MEASURED)
    step = 1 if graph.states else samples.count // count
    return count, islice(samples.read(), 0, count * step, step)


def _end(tensor: Tensor) -> EndReport:
    scale, zero_point = (tensor.scale, tensor.zero_point) if tensor.quantization else (None, None)
    return EndReport(tensor.name, tensor.dtype.name, scale, zero_point)


def _layers(result: Graph, choices: Mapping[Layer, Choice], deviations: Deviations) -> Iterator[LayerReport]:
    def report(name: str, operator: str, type: str, tensors: Sequence[str], reason: str = "") -> LayerReport:
        added, total = (relative([by[t] for t in tensors if t in by]) for by in (deviations.added, deviations.total))
        return LayerReport(name, operator, type, added, total, reason)

    for tensor in result.inputs:
        yield report(tensor.name, "INPUT", tensor.dtype.name, [tensor.name])
    for layer, choice in choices.items():
        yield report(layer.name, layer.operator, choice.precision, layer.outputs, choice.reason)


def _notes(result: Graph, plan: Plan) -> Iterator[str]:
    def named(names: Sequence[str]) -> str:
        return listed([f"'{short_name(name)}'" for name in names], 3)

    integers = [layer for layer, precision in plan.precisions.items() if precision != "float32"]
    used = dict.fromkeys(name for layer in integers for name in (*layer.inputs, *layer.outputs))
    if silent := [name for name in used if name in plan.seen and is_empty(plan.seen[name])]:
        yield f"Every sample left {named(silent)} at 0, so the range is a guess. Calibrate with real inputs."
    weighted = (node for node in result.nodes if WEIGHTED.get(node.operator) == 0 and node.input().dtype == np.int8)
    if slow := [node.name for node in weighted if Channels.of(node).rescales() is None]:
        yield (
            f"{named(slow)} will run on nnrig's slow general kernel: a channel's weights are far larger than the "
            "output's range suggests. Calibrate with more varied samples."
        )
