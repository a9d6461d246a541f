"""Resource variables. One can hold integers if other subgraphs do no more than assign it a constant."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nnrig.graph import Graph
from nnrig.quantizer.network import Form
from nnrig.quantizer.tflite.forms import in_form
from nnrig.quantizer.tflite.writer import Document, Operator, Subgraph, Tensor


def _keys(graph: Subgraph) -> dict[Tensor | None, tuple[bytes, bytes]]:
    """For each handle, the container and the name that stand for its variable in all subgraphs."""
    return {
        each.outputs[0]: (each.options.get("Container") or b"", each.options.get("SharedName") or b"")
        for each in graph.operators
        if each.name == "VAR_HANDLE"
    }


def _is_start(operator: Operator) -> bool:
    return operator.name == "ASSIGN_VARIABLE" and bool(operator.inputs[1] and operator.inputs[1].data is not None)


def variable_names(document: Document, graph: Graph) -> dict[Tensor | None, str]:
    """For each handle of a float variable that can hold integers, the name of the graph's state."""
    main, *others = document.subgraphs
    keys, shared = _keys(main), set()
    for other in others:
        theirs = _keys(other)
        shared |= {theirs.get(t) for each in other.operators if not _is_start(each) for t in each.inputs}
    # The frontend has a node for each of these operators, in the same order, and meets each variable in one.
    uses = (each for each in main.operators if each.name in ("READ_VARIABLE", "ASSIGN_VARIABLE"))
    nodes = (each for each in graph.nodes if each.operator in ("READ_VARIABLE", "ASSIGN_VARIABLE"))
    last = {keys[use.inputs[0]]: node for use, node in zip(uses, nodes, strict=True)}
    states = {state.after: state.before for state in graph.states}
    names = {}
    for key, node in last.items():
        state = states[node.input() if node.operator == "READ_VARIABLE" else node.output]
        if key not in shared and state.dtype.kind == "f":
            names[key] = state.name
    return {handle: names[key] for handle, key in keys.items() if key in names}


def with_integer_starts(
    main: Subgraph, others: Sequence[Subgraph], forms: Mapping[Tensor | None, Form]
) -> list[Subgraph]:
    """`forms` are by the handles of `main`."""
    by_key = {key: forms[handle] for handle, key in _keys(main).items() if handle in forms}

    def changed(graph: Subgraph) -> Subgraph:
        theirs, operators = {handle: by_key.get(key) for handle, key in _keys(graph).items()}, []
        for each in graph.operators:
            if _is_start(each) and (form := theirs.get(each.inputs[0])) and (value := each.inputs[1]):
                each = replace(each, inputs=[each.inputs[0], in_form(value, form)])
            operators.append(each)
        return replace(graph, operators=operators)

    return list(map(changed, others))
