"""Verifies random cases on the emulator and on the host, and notes what they used."""

from functools import wraps
from unittest.mock import patch

from hypothesis import Phase, given, seed, settings

from nnrig.checks.verify import verify
from nnrig.compiler import passes
from nnrig.kernels import registry
from nnrig.nnm.format import kernel_numbers
from nnrig.nnm.reader import kernel_name
from nnrig.samples.arrays import as_samples
from nnrig.targets.compiled import DeviceTarget
from reach.listing import assembly
from support.generated.every_family import FAMILIES, compile_options
from support.generated.families import CLAIMS, make_case

PASS_NAMES = {apply.__name__ for apply in passes.PASSES}
KERNELS = set(kernel_numbers()) - {"user_operator"}
"""That one only calls the user's function, and has tests of its own."""
FOR_THE_HOST = {kernel.name for kernel in registry.KERNELS if kernel.needs == "vectors"}


def _outline(graph):
    """Passes may build new nodes that say the same as the old."""
    return [(node.operator, [(t.name, t.shape) for t in (*node.given_inputs, *node.outputs)]) for node in graph.nodes]


class Exploration:
    def __init__(self, emulated, host, always_on_host=True):
        """Takes an EmulatedDevice, and a Device that runs what is compiled for the host."""
        self._always_on_host = always_on_host
        self._core = emulated.core
        self._targets = [_Watched(device.info.name, device, self) for device in (emulated, host)]
        self.cases = 0
        self.unused_kernels = set(KERNELS)
        self.idle_passes = set(PASS_NAMES)

    @property
    def unreached_assembly(self):
        return [each for each in assembly(self._core.program) if each.address not in self._core.executed]

    def run_round(self, number, with_claims=True):
        """Each number gives other cases. The claims are every operator without weights, in each of its types."""
        with patch.object(passes, "PASSES", tuple(map(self._watched, passes.PASSES))):
            for family, count in FAMILIES.values():

                @seed(number)
                @settings(max_examples=count, phases=[Phase.generate])
                @given(family, compile_options)
                def check(builder, options):
                    self._verify(builder, **options)

                check()
            for index, claim in enumerate(CLAIMS if with_claims else ()):
                self._verify(make_case(*claim, [number, index]))

    def _verify(self, builder, **options):
        model = builder.model(**options)
        samples = as_samples(builder.sample(), model.inputs)
        self.cases += 1
        emulated, host = self._targets
        for target in (emulated, host) if self._always_on_host or self.unused_kernels & FOR_THE_HOST else (emulated,):
            result = verify(model, target, samples)
            assert not result.first_difference, result.summary()

    def _watched(self, apply):
        @wraps(apply)
        def watched(graph, *arguments):
            result = apply(graph, *arguments)
            if _outline(result) != _outline(graph):
                self.idle_passes.discard(apply.__name__)
            return result

        return watched


class _Watched(DeviceTarget):
    def __init__(self, name, device, exploration):
        super().__init__(name, device)
        self._exploration = exploration

    def load(self, *arguments):
        session = super().load(*arguments)
        self._exploration.unused_kernels -= set(map(kernel_name, session.compiled.file.kernels))
        return session
