"""`make kernel-costs`: what each kernel's record says that it costs, beside what the emulator and the linker measure.

The layers are those of the models in the folders given, and random ones for the kernels that those do not reach.
"""

import logging
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import Phase, given, settings

from nnrig.boards.board import find_board
from nnrig.checks.profile.estimate import estimate
from nnrig.compiler import Compilation, compile_graph
from nnrig.compiler.footprint import code_size
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import NnrigError
from nnrig.graph import Graph
from nnrig.kernels.registry import KERNELS
from nnrig.nnm.format import kernel_numbers
from nnrig.targets import Model
from support.generated.every_family import FAMILIES
from support.generated.families import CLAIMS, make_case
from support.selection import choosing

BOARD = "nucleo-f429zi"
LAYERS_PER_RECORD = 12
MOST_CYCLES = 4e6


def candidates_of(model):
    choice = Compilation([model.graph], DEFAULT_CPU.name, model.options).choose()
    return [candidate for group in choice.selection for candidate in group.candidates]


def measured_cycles(candidate):
    """Of its layers alone, on made-up inputs."""
    plain = {t: replace(t, view=None) for node in candidate.nodes for t in (*node.given_inputs, *node.outputs)}
    nodes = tuple(node.with_tensors(plain) for node in candidate.nodes)
    made = {tensor for node in nodes for tensor in node.outputs}
    inputs = tuple(dict.fromkeys(t for node in nodes for t in node.given_inputs if t.data is None and t not in made))
    with choosing(lambda others: max(others, key=lambda each: each.kernels == candidate.kernels)):
        compiled = compile_graph(Graph("layer", inputs, nodes[-1].outputs, nodes), DEFAULT_CPU.name)
    return estimate(compiled, find_board(BOARD)).total.cycles


def random_models():
    models = [make_case(*claim, seed).model() for claim in CLAIMS for seed in range(3)]
    for family, _ in FAMILIES.values():

        @settings(max_examples=8, phases=[Phase.generate], derandomize=True, deadline=None, database=None)
        @given(family)
        def collect(builder):
            models.append(builder.model())

        collect()
    return models


def readable_models(folders):
    for path in sorted(path for folder in folders for path in Path(folder).glob("*/model.*")):
        try:
            yield Model.read(path)
        except NnrigError:
            continue


def main(folders):
    found = defaultdict(list)
    for model in [*readable_models(folders), *random_models()]:
        for each in candidates_of(model):
            if 0 < each.cycles < MOST_CYCLES:
                found[each.kernel].append(each)
    print(f"{'record':44}{'measured / recorded cycles':>28}{'code':>8}{'linked':>8}")
    for kernel in (kernel for kernel in KERNELS if kernel in found and kernel.name in kernel_numbers()):
        # Small layers show little but the cost of a call.
        layers = sorted({each.cycles: each for each in found[kernel]}.values(), key=lambda each: -each.cycles)
        layers = [each for each in layers if each.cycles > min(layers[0].cycles / 3, 10_000)]
        ratios = [measured_cycles(each) / each.cycles for each in layers[:: -(-len(layers) // LAYERS_PER_RECORD)]]
        sizes = [code_size(frozenset(each), DEFAULT_CPU.name) for each in ([kernel_numbers()[kernel.name]], [])]
        label = f"{kernel.label}: {min(kernel.operators)}"[:43]
        spread = f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{label:44}{spread:>28}{kernel.code:8,}{sizes[0] - sizes[1]:8,}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # onnxruntime's quantiser gives advice
    main(sys.argv[1:])
