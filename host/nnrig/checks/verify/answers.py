"""Other people's answers for a model: recorded ones, or an interpreter's."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

from nnrig.checks.verify.litert import litert_values
from nnrig.checks.verify.onnxruntime import onnxruntime_values
from nnrig.compiler.window import unframed, window_values
from nnrig.errors import InputError
from nnrig.graph import Array, Graph, Tensor, describe_shape
from nnrig.inputs.arrays import open_arrays, read_arrays
from nnrig.samples.arrays import Samples, read_samples_for
from nnrig.targets import Model
from nnrig.wording import count_of

Values = Iterator[Mapping[str, Array]]
"""For each sample in turn, the outputs and any inner tensors, by their names in the graph."""

INTERPRETERS: dict[str, Callable[[Path, Graph, Samples], Values]] = {
    "litert": partial(litert_values, "BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
    "litert-reference": partial(litert_values, "BUILTIN_REF"),
    "onnxruntime": onnxruntime_values,
}
"""Each takes the model's file, its graph and the samples."""


@dataclass(frozen=True)
class Answers:
    name: str
    values: Callable[[Samples], Values]
    samples: Samples | None = None
    """Those that a recording was made from."""


def recorded_samples(against: str | PathLike[str], model: Model) -> Samples | None:
    """The `input_N` of a recording, if `against` is one."""
    path = Path(against)
    is_recording = str(against).lower() not in INTERPRETERS and path.is_file() and path.suffix.lower() != ".npy"
    return read_samples_for(model, path) if is_recording else None


def find_answers(
    against: str | PathLike[str], model_file: Path | None, graph: Graph, samples: Samples | None
) -> Answers:
    """`against` names an interpreter, or a file with the `output_N` of these samples."""
    if isinstance(against, str) and (name := against.lower()) in INTERPRETERS:
        if not model_file:
            raise InputError(f"{name} needs the model's own file. Give its path.")
        if graph.slide:
            whole = partial(INTERPRETERS[name], model_file, replace(unframed(graph), inputs=graph.inputs))
            return Answers(name, lambda frames: whole(Samples(window_values(graph, frames.arrays))), samples)
        return Answers(name, partial(INTERPRETERS[name], model_file, graph), samples)
    path = Path(against)
    if not path.is_file():
        raise InputError(f"{path} is neither a file of recorded outputs nor one of {', '.join(INTERPRETERS)}.")
    if samples is None:
        raise InputError(f"{path} holds only outputs. Give the inputs that they were recorded for with --input.")
    recorded = dict(zip(graph.outputs, read_arrays(path, graph.outputs, "output"), strict=True))
    if path.suffix.lower() != ".npy":
        with open_arrays(path, "Save it with numpy.savez.") as arrays:
            inner = (tensor for node in graph.nodes for tensor in node.outputs if tensor not in recorded)
            recorded |= {tensor: arrays[tensor.name] for tensor in inner if tensor.name in arrays}
    by_name = {tensor.name: _by_sample(path, tensor, array, len(samples)) for tensor, array in recorded.items()}

    def values(given: Samples) -> Values:
        return ({name: array[index] for name, array in by_name.items()} for index in range(len(given)))

    return Answers(path.name, values, samples)


def _by_sample(path: Path, tensor: Tensor, array: Array, count: int) -> Array:
    same_type = array.dtype.newbyteorder("=") == tensor.dtype or array.dtype.kind == tensor.dtype.kind == "f"
    if not same_type or [n for n in array.shape if n != 1] != [n for n in (count, *tensor.shape) if n != 1]:
        raise InputError(
            f"{path} has {describe_shape(array.shape)} {array.dtype.name} for '{tensor.name}', where the model gives "
            f"{count_of(count, 'sample')} of {tensor.describe()}. Record that tensor as it is, for the same inputs."
        )
    return array.astype(tensor.dtype).reshape(count, *tensor.shape)
