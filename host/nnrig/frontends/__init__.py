"""Reads model files into graphs. Frontends only translate: every change to a model is a compiler pass."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nnrig.errors import InputError, NnrigError
from nnrig.frontends import onnx, tflite
from nnrig.frontends.cutting import as_flags, ended_at, ends_before
from nnrig.frontends.damage import DamageError
from nnrig.frontends.input_shapes import DynamicDims, InputShapes, shapes_by_profile
from nnrig.graph import Graph
from nnrig.ops.registry import Obstacle, ObstaclesError, check_graph

MAX_FILE_SIZE = 1 << 30
_MOST_ENDS = 32


def read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            what = "a folder or a device" if path.exists() else "missing"
            raise InputError(f"The model {path} is {what}. Give the path of a .tflite, .onnx or .nnm file.")
        if (size := path.stat().st_size) > MAX_FILE_SIZE:
            raise InputError(f"{path} has {size:,} bytes; a model may have {MAX_FILE_SIZE:,}. Check the path.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Check its permissions.") from error


def parse_model(data: bytes, name: str, folder: Path | None = None, input_shapes: InputShapes = ()) -> Graph:
    """The graph of a model that nnrig can run. `name` becomes the model's, and names it in errors.

    A model may keep its weights in other files, which must lie in `folder`.
    """
    try:
        return _checked(data, name, folder, input_shapes)
    except ObstaclesError as error:
        if ends := _working_ends(data, folder, input_shapes, error.obstacles):
            error.ends, error.args = ends, (f"{error}\nTo run only the layers before that, give {as_flags(ends)}",)
        raise


def _working_ends(data: bytes, folder: Path | None, shapes: InputShapes, obstacles: Sequence[Obstacle]) -> list[str]:
    """Where to end the model so that it meets no obstacle, and still computes something. The cut is tried first."""
    with suppress(NnrigError, DamageError), warnings.catch_warnings(action="ignore"):
        ends = ends_before(data, {layer for each in obstacles for layer in each.layers})
        graph = _checked(ended_at(data, "", ends), "", folder, shapes) if 0 < len(ends) <= _MOST_ENDS else None
        if graph and any(node.operator != "RESHAPE" for node in graph.nodes):
            return [end for end, tensor in zip(ends, graph.outputs, strict=True) if tensor.data is None]
    return []


def _checked(data: bytes, name: str, folder: Path | None, input_shapes: InputShapes) -> Graph:
    if tflite.recognises(data):
        graph = tflite.parse(data, name, input_shapes, folder)
    elif onnx.recognises(data):
        graph = onnx.parse(data, name, folder, input_shapes)
    else:
        raise InputError(f"{name} {_what_it_is(data)}")
    check_graph(graph)
    return graph


def parse_profiles(
    data: bytes,
    name: str,
    folder: Path | None,
    input_shapes: InputShapes,
    dynamic_dims: DynamicDims,
    ends: tuple[str, ...] = (),
) -> tuple[Graph, ...]:
    """As `parse_model`, at each shape profile; with none, the only graph. With `ends`, it stops at those tensors."""
    data, graphs = ended_at(data, name, ends), []
    for index, shapes in enumerate(shapes_by_profile(input_shapes, dynamic_dims)):
        try:
            graphs.append(replace(parse_model(data, name, folder, shapes), ends=ends))
        except NnrigError as error:
            if dynamic_dims:
                error.args = (f"At shape profile {index} ({','.join(map(str, dynamic_dims[index]))}): {error}",)
            raise
    return tuple(graphs)


def read_model(path: Path) -> Graph:
    return parse_model(read_file(path), path.name, path.parent)


def external_files(path: Path) -> list[Path]:
    """Those beside a model that hold its weights. A model that cannot be read has none."""
    try:
        data = read_file(path)
    except InputError:
        return []
    return [path.parent / name for name in (tflite if tflite.recognises(data) else onnx).external_names(data)]


def _what_it_is(data: bytes) -> str:
    if not data:
        return "is empty. Copy or export the model again."
    if data.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the model itself. Run `git lfs pull`."
    if data[4:7] == b"RTM":
        return "is a DeepViewRT .rtm file, whose format is not public. Give the .tflite that it was made from."
    if data[4:8] == b"ORTM":
        return "is in onnxruntime's own .ort format. Give the .onnx that it was made from."
    if data.startswith((b"PK\3\4", b"\x89HDF")):
        return "is an archive or a Keras or PyTorch checkpoint. Convert it to .tflite or .onnx first."
    if re.search(rb"""^model *= *["']""", data[:4096], re.MULTILINE):
        return "is an app file, where a model must be. Name it APP.toml, or give the .nnm of `nnrig compile APP.toml`."
    return f"is not a .tflite, .onnx or .nnm model: it starts with {data[:8]!r}. Check the path, or convert it."
