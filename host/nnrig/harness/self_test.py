"""The sample and the answer that an export checks itself with."""

import numpy as np

from nnrig.compiler.export import SelfTest
from nnrig.harness.made_up import made_up_samples
from nnrig.harness.samples import Samples
from nnrig.harness.verify.difference import tolerance_for
from nnrig.ops import reference
from nnrig.targets import Model

_CANDIDATES = 6


def known_answer(model: Model, samples: Samples | None = None) -> SelfTest:
    """The first of the samples; or of made-up ones, that with the most varied outputs: saturation hides faults."""
    model = model.for_shapes(samples.shapes) if samples else model
    graph = model.graph
    candidates = samples.part(0, 1) if samples else made_up_samples(graph.inputs, _CANDIDATES)
    runs = [(candidates[index], reference.run(graph, candidates[index])) for index in range(len(candidates))]
    inputs, outputs = max(runs, key=lambda run: sum(len(np.unique(output)) for output in run[1]))
    return SelfTest(inputs, outputs, [tolerance_for(np.asarray(output)) for output in outputs], model.profile)
