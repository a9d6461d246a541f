"""Opens the float model, or the app file that names it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.frontends import parse_model, read_file, tflite
from nnrig.frontends.cutting import ended_at
from nnrig.frontends.input_shapes import shapes_by_profile
from nnrig.graph import Graph
from nnrig.nnm.reader import is_nnm
from nnrig.quantizer.network import Network
from nnrig.targets import Model
from nnrig.targets.model import app_file_at, options_for
from nnrig.wording import layer_label

_SUFFIXES = (".tflite", ".onnx", ".nnm", ".toml")


@dataclass(frozen=True)
class FloatModel:
    model: Model
    """An app's steps all run on the host here, so that the model is as its file has it."""
    network: Network
    size: int
    paths: Sequence[Path]
    """All the files that were read for it."""


def open_float_model(path: Path, destination: Path, options: CompileOptions, has_new_types: bool) -> FloatModel:
    """Refuses a `destination` whose name promises another format."""
    app = app_file_at(path)
    options = _at_first_profile(options_for(app, options))
    paths = list(app.paths) if app else [path]
    data, path = (app.read_model(), app.paths[0]) if app else (read_file(path), path)
    if is_nnm(data):
        raise InputError(f"{path.name} is compiled already. Give the float .tflite or .onnx that it was made from.")
    data = ended_at(data, path.name, options.ends)
    graph = parse_model(data, path.name, path.parent, options.input_shapes)
    _check_float(graph)
    suffix = ".tflite" if tflite.recognises(data) else ".onnx"
    if destination.suffix.lower() in set(_SUFFIXES) - {suffix}:
        raise InputError(f"The result is a {suffix} file, as {path.name} is. Use -o {destination.with_suffix(suffix)}.")
    model = Model(graph, options, app)
    if suffix == ".tflite":
        from nnrig.quantizer.tflite.network import TfliteNetwork

        return FloatModel(model, TfliteNetwork(data, path.name, options.input_shapes), len(data), paths)
    from nnrig.quantizer.onnx.network import OnnxNetwork
    from nnrig.quantizer.onnx.opening import open_model

    proto, files = open_model(data, path, has_new_types)
    size = len(data) + sum(file.stat().st_size for file in set(files))
    return FloatModel(model, OnnxNetwork(proto, graph, options.input_shapes), size, [*paths, *files])


def _at_first_profile(options: CompileOptions) -> CompileOptions:
    first, *_ = shapes_by_profile(options.input_shapes, options.dynamic_dims)
    return replace(options, input_shapes=first, dynamic_dims=())


def _check_float(graph: Graph) -> None:
    """8-bit weights, or an 8-bit input that is dequantised at once, leave a model a float one."""
    for node in graph.nodes:
        if node.operator != "RESHAPE" and node.output.quantization and node.output.dtype.kind in "iu":
            raise InputError(
                f"{graph.name} is quantised already: '{layer_label(node.name)}' is {node.output.dtype.name}. "
                "Give the float model that it was made from."
            )
