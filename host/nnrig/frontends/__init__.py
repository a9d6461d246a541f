"""Reads model files into graphs. Frontends only translate: every change to a model is a compiler pass."""

import re
from pathlib import Path

from nnrig.errors import InputError, NnrigError
from nnrig.frontends import onnx, tflite
from nnrig.frontends.input_shapes import DynamicDims, InputShapes, shapes_by_profile
from nnrig.graph import Graph
from nnrig.ops.registry import check_graph

MAX_FILE_SIZE = 1 << 30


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
    if tflite.recognises(data):
        graph = tflite.parse(data, name, input_shapes, folder)
    elif onnx.recognises(data):
        graph = onnx.parse(data, name, folder, input_shapes)
    else:
        raise InputError(f"{name} {_what_it_is(data)}")
    check_graph(graph)
    return graph


def parse_profiles(
    data: bytes, name: str, folder: Path | None, input_shapes: InputShapes, dynamic_dims: DynamicDims
) -> tuple[Graph, ...]:
    """As `parse_model`, at each shape profile; with none, the only graph."""
    graphs = []
    for index, shapes in enumerate(shapes_by_profile(input_shapes, dynamic_dims)):
        try:
            graphs.append(parse_model(data, name, folder, shapes))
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
