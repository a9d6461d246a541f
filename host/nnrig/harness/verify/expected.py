"""What the reference makes of a series of samples."""

from collections.abc import Mapping, Sequence

from nnrig.graph import Array, Graph
from nnrig.harness.verify.ties import Ties
from nnrig.ops import reference
from nnrig.targets import LayerTrace


class Reference:
    """Call it on each sample in turn: it carries the state."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._memory: reference.Memory = {}

    def __call__(
        self, inputs: Sequence[Array], given: Mapping[str, Array] | None = None, seen: Sequence[LayerTrace] = ()
    ) -> dict[str, Array]:
        """Every tensor by name. Layers read the `given` values in place of the reference's own.

        What was `seen` on the target decides which way a float on the edge between two steps is quantised.
        """
        ties = Ties(seen, isolated=given is not None) if seen else None
        traced = reference.trace(self._graph, inputs, self._memory, given, ties)
        return {tensor.name: values for tensor, values in traced}
