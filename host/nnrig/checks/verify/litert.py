"""What LiteRT computes, layer by layer."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends.cutting import ended_at
from nnrig.graph import Array, Graph
from nnrig.samples.arrays import Samples


def litert_values(kernels: str, path: Path, graph: Graph, samples: Samples) -> Iterator[Mapping[str, Array]]:
    """`kernels` names a member of LiteRT's OpResolverType."""
    try:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    except ImportError as error:
        raise InputError("LiteRT is not installed. Run `pip install ai-edge-litert`.") from error
    computed = {tensor.name: tensor for node in graph.nodes for tensor in node.outputs}
    try:
        with warnings.catch_warnings(action="ignore"):  # that keeping all tensors takes memory
            interpreter = Interpreter(
                model_content=ended_at(path.read_bytes(), path.name, graph.ends),
                experimental_op_resolver_type=OpResolverType[kernels],
                experimental_preserve_all_tensors=True,
            )
        interpreter.allocate_tensors()
        details = interpreter.get_tensor_details()
        uses = Counter(each["name"] for each in details)
        indices = {each["name"]: each["index"] for each in details if uses[each["name"]] == 1}
        for tensor, each in zip(graph.outputs, interpreter.get_output_details(), strict=True):
            indices[tensor.name] = each["index"]
        for index in range(len(samples)):
            for each, values in zip(interpreter.get_input_details(), samples[index], strict=True):
                interpreter.set_tensor(each["index"], values)
            interpreter.invoke()
            found = {name: interpreter.get_tensor(at) for name, at in indices.items() if name in computed}
            yield {
                name: values.reshape(computed[name].shape)
                for name, values in found.items()
                if (values.size, values.dtype) == (computed[name].volume, computed[name].dtype)
            }
    except (ValueError, RuntimeError) as error:
        said = " ".join(str(error).split())
        raise UnsupportedError(f"LiteRT cannot run {path.name} ({said}). Compare with recorded outputs.") from error
