"""The sample and the answer that an export checks itself with."""

import numpy as np

from nnrig.checks.rounding.outputs import OutputRanges
from nnrig.compiler.export import SelfTest
from nnrig.ops import reference
from nnrig.samples.arrays import Samples
from nnrig.samples.made_up import made_up_samples
from nnrig.targets import Model

_CANDIDATES = 6


def made_up_candidates(model: Model) -> Samples:
    return made_up_samples(model.graph, _CANDIDATES)


def known_answer(model: Model, samples: Samples | None = None) -> SelfTest:
    """The first of the samples; or of made-up ones, that with the most varied outputs: saturation hides faults."""
    model = model.for_shapes(samples.shapes) if samples else model
    graph = model.graph
    candidates = samples.part(0, 1) if samples else made_up_candidates(model)
    varieties = [sum(len(np.unique(x)) for x in reference.run(graph, candidates[at])) for at in range(len(candidates))]
    best = int(np.argmax(varieties))
    ranges = OutputRanges(graph, candidates.part(best, best + 1))
    allowed = [ranges.widest(0, output) for output in graph.outputs]
    return SelfTest(candidates[best], [each.low for each in allowed], [each.high for each in allowed], model.profile)
