"""The ways in which a CPU can run a layer or a group of layers, and what each costs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from nnrig.cpus import Cpu
from nnrig.graph import Graph, Node, Tensor
from nnrig.kernels import registry
from nnrig.kernels.record import NO_KERNEL, Kernel
from nnrig.kernels.step import Alias, Lowered, Step
from nnrig.nnm.format import layout, round_up

_STARVED = 0.4
"""A kernel that takes more scratch to fetch its weights less often is slower by about this share with the least."""
_PLENTY = 1 << 24


@dataclass(frozen=True, eq=False)
class Candidate:
    """Its weights are packed once, and only if something other than `cycles` is asked for."""

    kernel: Kernel
    nodes: tuple[Node, ...]
    inner: "Candidate | None" = None
    """Runs the layer that the record's `via` gave."""

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return (*self.inner.kernels, self.kernel) if self.inner else (self.kernel,)

    @property
    def names(self) -> set[str]:
        return {kernel.name for kernel in self.kernels}

    @property
    def label(self) -> str:
        return " + ".join(each.label for each in self.kernels if each.name != NO_KERNEL) or NO_KERNEL

    @cached_property
    def cycles(self) -> float:
        return self.kernel.cycles(*self.nodes) + (self.inner.cycles if self.inner else 0)

    @cached_property
    def lowered(self) -> Lowered:
        if not self.inner:
            return self.kernel.lower(*self.nodes)
        after = self.kernel.lower(*self.nodes, *self.inner.nodes)
        assert not isinstance(after, Alias)
        return [*self.inner.steps, *after]

    @property
    def steps(self) -> list[Step]:
        return [] if isinstance(self.lowered, Alias) else self.lowered

    @cached_property
    def called(self) -> frozenset[str]:
        """The names of all C kernels that its steps call."""
        return frozenset(call.kernel for step in self.steps for call in step.calls)

    def lacking_on(self, cpu: Cpu) -> int:
        """How many of those its firmware does not link."""
        return 0 if cpu.kernels is None else len(self.called - cpu.kernels)

    @cached_property
    def blocks(self) -> tuple[bytes, ...]:
        """Its packed weights and tables, and the constants that it reads as they are."""
        buffers = [buffer for step in self.steps for buffer in step.buffers]
        constants = [each.data.tobytes() for each in buffers if isinstance(each, Tensor) and each.data is not None]
        return (*(each for each in buffers if isinstance(each, bytes)), *constants)

    @cached_property
    def entries_size(self) -> int:
        """What its calls take of the file."""
        call, buffer = layout().size("NnmStep"), layout().size("NnmBuffer")
        size = 0
        for calls in (step.calls for step in self.steps):
            size += call * len(calls) + sum(map(len, {each.params for each in calls}))
            size += buffer * sum(map(len, {each.parts for each in calls}))
        return size

    @property
    def stored(self) -> int:
        return sum(round_up(len(block)) for block in self.blocks)

    @property
    def flash(self) -> int:
        """Without the code."""
        return self.entries_size + self.stored

    @cached_property
    def ram(self) -> int:
        """The most that one of its steps needs, if its input may be overwritten."""
        return self.ram_beside(frozenset())

    def slowdown(self, spare: float) -> float:
        """Its cycles grow by this factor if it has only so many bytes of scratch beyond the least."""
        least, most = self._scratch_range
        return 1 + _STARVED * (least / min(least + spare, most) - least / most)

    @cached_property
    def _scratch_range(self) -> tuple[int, int]:
        step = next((step for step in self.steps if step.refit and step.scratch_size), None)
        return (step.scratch_size, step.refit(_PLENTY).scratch_size) if step and step.refit else (1, 1)

    def ram_beside(self, surviving: Set[Tensor]) -> int:
        """Likewise, but not counting these inputs, which must stay as they are."""
        uses = [(b, at) for at, step in enumerate(self.steps) for b in step.buffers if isinstance(b, Tensor)]
        last = {tensor: at for tensor, at in uses if tensor.data is None and tensor not in surviving}
        last |= {tensor: len(self.steps) for tensor in self.nodes[-1].outputs if tensor in last}
        first = dict(reversed(uses)) | {tensor: -1 for node in self.nodes for tensor in node.given_inputs}
        changes = [0] * (len(self.steps) + 2)
        for tensor, end in last.items():
            changes[max(first[tensor], 0)] += tensor.size
            changes[end + 1] -= tensor.size

        def saved(at: int, step: Step) -> int:
            usable = (each for each in step.overlaps if last.get(each.source) == at == first[each.output])
            return max([0, *(min(each.source.size, each.output.size - each.lead) for each in usable)])

        pairs = enumerate(zip(self.steps, accumulate(changes), strict=False))
        return max((alive + step.scratch_size - saved(at, step) for at, (step, alive) in pairs), default=0)


@dataclass(frozen=True, eq=False)
class Group:
    """One layer, or several that run as one."""

    nodes: tuple[Node, ...]
    candidates: tuple[Candidate, ...]
    refusals: tuple[tuple[Kernel, str], ...]
    """The kernels for such layers that cannot run this one, each with its reason."""

    @property
    def name(self) -> str:
        return self.nodes[-1].output.name

    @cached_property
    def layer(self) -> Node:
        """As the file lists it: the first node's operator, with the last one's outputs."""
        first, *rest = self.nodes
        if not rest:
            return first
        inner = {node.output for node in self.nodes}
        further = (tensor for node in rest for tensor in node.given_inputs if tensor not in inner)
        return replace(first, inputs=(*first.inputs, *further), outputs=rest[-1].outputs, origin=rest[-1].origin)


def group_of(nodes: Sequence[Node], cpu: Cpu) -> Group:
    """Asks every record. Where the firmware lacks kernels, only the candidates that need the fewest of them stay."""
    candidates, refusals = list[Candidate](), list[tuple[Kernel, str]]()
    for kernel in registry.KERNELS:
        if not (_is_for(kernel, nodes) and kernel.needs in (None, *cpu.features) and kernel.takes(*nodes)):
            continue
        if reason := kernel.refusal(*nodes):
            refusals.append((kernel, reason))
        elif kernel.via:
            inner = group_of([kernel.via(*nodes)], cpu)
            candidates += [Candidate(kernel, tuple(nodes), each) for each in inner.candidates]
            refusals += inner.refusals
        else:
            candidates.append(Candidate(kernel, tuple(nodes)))
    fewest = min((each.lacking_on(cpu) for each in candidates), default=0)
    return Group(tuple(nodes), tuple(each for each in candidates if each.lacking_on(cpu) == fewest), tuple(refusals))


def _is_for(kernel: Kernel, nodes: Sequence[Node]) -> bool:
    """A custom operator's name is CUSTOM:name."""
    if len(nodes) != 1 + len(kernel.then):
        return False
    wanted = zip(nodes, (kernel.operators, *kernel.then), strict=True)
    return all(node.operator.partition(":")[0] in operators for node, operators in wanted)


def longer_groups(graph: Graph, needed: Collection[Tensor], cpu: Cpu) -> Iterator[Group]:
    """Every chain of layers that some kernel can run as one. The `needed` tensors must exist, so none lies inside."""
    readers = defaultdict(list)
    for node in graph.nodes:
        for tensor in node.given_inputs:
            readers[tensor].append(node)
    longest = 1 + max(len(kernel.then) for kernel in registry.KERNELS)
    for node in graph.nodes:
        chain = [node]
        while len(chain) < longest and len(chain[-1].outputs) == 1 and chain[-1].output not in needed:
            if len(readers[chain[-1].output]) != 1:
                break
            chain += readers[chain[-1].output]
            if (group := group_of(chain, cpu)).candidates:
                yield group
