"""How messages and tables number and name a model's layers."""

from dataclasses import dataclass

from nnrig.graph.node import Graph
from nnrig.wording import layer_label


@dataclass(frozen=True)
class LayerName:
    """A layer as the source model knows it."""

    index: int
    name: str
    operator: str

    def __str__(self) -> str:
        return f"layer {self.index} '{layer_label(self.name)}' ({self.operator})"


def layer_names(graph: Graph) -> dict[str, LayerName]:
    """By the name of each computed tensor, also of one that the frontend made up."""
    indices: dict[object, int] = {}
    return {
        tensor.name: LayerName(
            indices.setdefault(node.origin or node, len(indices)),
            tensor.name if tensor in node.source_outputs else node.name,
            node.origin.operator if node.origin else node.operator,
        )
        for node in graph.nodes
        for tensor in node.outputs
    }
