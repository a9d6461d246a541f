"""Passes from graph to graph.

A tensor that a pass keeps under its name must still hold the source model's values, or have a `view` that derives
its values from them: that is how `verify` checks the passes. Several views may bear one name. Inputs, outputs and
`kept` tensors stay as they are.
"""

from collections.abc import Callable, Collection

from nnrig.compiler.passes.activations import fuse_activations
from nnrig.compiler.passes.columns import sum_columns_together
from nnrig.compiler.passes.constants import fold_constants
from nnrig.compiler.passes.dead_channels import remove_dead_channels
from nnrig.compiler.passes.dead_nodes import remove_dead_nodes
from nnrig.compiler.passes.dilation import restore_dilation
from nnrig.compiler.passes.enlarging import enlarge_last
from nnrig.compiler.passes.heads import read_heads_in_place
from nnrig.compiler.passes.layout import remove_transposes
from nnrig.compiler.passes.normalization import fuse_normalizations
from nnrig.compiler.passes.padding import fold_padding
from nnrig.compiler.passes.products import multiply_out
from nnrig.compiler.passes.recurrence import roll_recurrences
from nnrig.compiler.passes.recurrence.integers import roll_integer_recurrences
from nnrig.compiler.passes.rejoining import rejoin_slices
from nnrig.compiler.passes.reshapes import defer_reshapes
from nnrig.compiler.passes.scaling import fold_scaling
from nnrig.compiler.passes.signedness import keep_signed
from nnrig.compiler.passes.tables import tabulate
from nnrig.compiler.passes.trees import fold_into_trees, join_trees
from nnrig.compiler.passes.unread import skip_unread
from nnrig.graph import Graph

Pass = Callable[[Graph, frozenset[str]], Graph]

PASSES: tuple[Pass, ...] = (
    roll_integer_recurrences,
    fold_constants,
    fold_into_trees,
    sum_columns_together,
    remove_dead_nodes,
    join_trees,
    roll_recurrences,
    fuse_normalizations,
    restore_dilation,
    keep_signed,
    remove_dead_nodes,
    remove_transposes,
    fold_padding,
    skip_unread,
    defer_reshapes,
    fold_scaling,
    multiply_out,
    fuse_activations,
    tabulate,
    rejoin_slices,
    remove_dead_nodes,
    enlarge_last,
    remove_dead_channels,
    read_heads_in_place,
)


def run_passes(graph: Graph, kept: frozenset[str], skipped: Collection[Pass] = ()) -> Graph:
    for apply in PASSES:
        if apply not in skipped:
            graph = apply(graph, kept)
    return graph
