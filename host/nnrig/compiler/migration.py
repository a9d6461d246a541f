"""Compiles again the calls of retired kernels in a file of an earlier release.

All else stays as it is, and so does every address. The model therefore needs the RAM that it needed, and its states,
kept tensors, shape profiles and extras come along without being understood. Only a successor that cannot work in the
old kernel's place, and in its scratch, makes the arena grow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nnrig.compiler.candidates import Candidate, Group, group_of
from nnrig.compiler.layers import step_calls
from nnrig.compiler.resident import copies_in_ram, reading_copies
from nnrig.compiler.select import select
from nnrig.cpus import DEFAULT_CPU, HOST, Cpu, cpu_named
from nnrig.errors import InputError, UnsupportedError
from nnrig.graph import Tensor
from nnrig.graph.tensor import size_limits
from nnrig.kernels.movement.copying import copy_step
from nnrig.kernels.step import Scratch, Step
from nnrig.nnm import reader, writer
from nnrig.nnm.extras import with_extras
from nnrig.nnm.format import round_up
from nnrig.nnm.migrate.contents import contents_of
from nnrig.nnm.migrate.unpacked import Unpacked
from nnrig.nnm.migrate.unpackers import UNPACKERS
from nnrig.nnm.writer import Contents, InArena, Place, PlacedStep
from nnrig.ops.operator import MalformedError
from nnrig.ops.registry import obstacles_of

_SLOWEST_FOR_RAM = 2
"""To leave the arena as it is, a successor may take so many times the old call's cycles."""


def read_compiled(blob: bytes, source: str = "The model") -> reader.ModelFile:
    """A `.nnm` file of this release or an earlier one, as this release's runtime takes it."""
    file = reader.parse(blob, source)
    if not file.is_outdated:
        return file
    try:
        profiles = _migrated(contents_of(file), DEFAULT_CPU if file.cpu == HOST.name else cpu_named(file.cpu))
        blob = writer.write(file.name, file.cpu, profiles)
    except (ValueError, OverflowError, MalformedError, UnsupportedError) as error:
        raise InputError(f"{source} is damaged: {str(error).rstrip('.')}. Copy or compile it again.") from error
    return reader.parse(with_extras(blob, file.extras), source)


@dataclass(frozen=True)
class _Call:
    """Of a retired kernel."""

    kernel: str
    unpacked: Unpacked
    group: Group


def _migrated(profiles: Sequence[Contents], cpu: Cpu) -> list[Contents]:
    calls = [_retired_calls(contents, cpu) for contents in profiles]
    chosen: dict[Group, Candidate] = {}
    for kernel, unpacker in UNPACKERS.items():
        groups = [call.group for each in calls for call in each.values() if call.kernel == kernel]
        chosen |= select(groups, unpacker.served)
    return [_replaced(contents, each, chosen) for contents, each in zip(profiles, calls, strict=True)]


def _retired_calls(contents: Contents, cpu: Cpu) -> dict[tuple[int, int], _Call]:
    """By the index of the layer, and of the step in it."""
    calls, copies = {}, copies_in_ram(contents)
    for index, layer in enumerate(contents.layers):
        for at, step in enumerate(layer.steps):
            if unpacker := UNPACKERS.get(step.kernel):
                buffers = [copies.get(place, place) for place in step.buffers]
                unpacked = unpacker.unpack(f"{layer.tensor.name}/{at}", step.params, buffers)
                successors = _successors(unpacked, buffers, cpu, contents.arena_size)
                calls[index, at] = _Call(step.kernel, unpacked, successors)
    return calls


def _successors(unpacked: Unpacked, old_buffers: Sequence[Place], cpu: Cpu, arena_size: int) -> Group:
    """The candidates that need no more RAM than the old call, and of those no more flash, as far as there are any.

    RAM is not saved at the price of a far slower kernel, nor flash at that of one slower than the old.
    """
    for tensor, place in unpacked.places.items():
        if size_limits(tensor) or tensor.size > (len(place) if isinstance(place, bytes) else place.size):
            raise ValueError("a layer does not fit its buffers")
    if obstacles_of(unpacked.layer):
        raise ValueError("a layer's parameters are out of range")
    group = group_of([unpacked.layer], cpu)
    slowest = _SLOWEST_FOR_RAM * max(unpacked.cycles, min(each.cycles for each in group.candidates))
    ends = {each: _placed(each, unpacked, arena_size)[1] for each in group.candidates if each.cycles <= slowest}
    in_place = tuple(each for each, end in ends.items() if end <= arena_size)
    stored = sum(round_up(len(place)) for place in old_buffers if isinstance(place, bytes))
    no_larger = tuple(
        each
        for each in in_place
        if each.stored <= stored and sum(len(x.calls) for x in each.steps) == 1 and each.cycles <= unpacked.cycles
    )
    least_growth = tuple(each for each, end in ends.items() if end == min(ends.values()))
    return replace(group, candidates=no_larger or least_growth)


def _placed(candidate: Candidate, old: Unpacked, spare: int, limit: int = 0) -> tuple[list[PlacedStep], int]:
    """Its calls, and the size of the arena with what they need from `spare` on. Up to `limit`, that room is free."""
    steps, places, end = candidate.steps, dict(old.places), spare

    def place(buffer: Tensor | bytes) -> Place:
        nonlocal end
        if isinstance(buffer, bytes):
            return buffer
        if buffer not in places:
            places[buffer] = InArena(end, round_up(buffer.size))
            end += round_up(buffer.size)
        return places[buffer]

    # The old overlap may suit only the old kernel's order of traversal. The new one then reads a copy.
    calls, source, output = [], old.layer.input(), old.layer.output
    if (ordered := _in_an_order_for(steps, source, output, places)) is None:
        copy, read = copy_step(source, replace(source)), places.pop(source)
        calls.append(PlacedStep(copy.kernel, copy.params, (read, place(source))))
    for tensor in (buffer for step in steps for buffer in step.buffers if isinstance(buffer, Tensor)):
        place(tensor)

    needed = end
    for step in ordered or steps:
        room = _room_for(step, old.scratch, end, limit)
        fitted = step.fitted_to(room.size)
        buffers = [InArena(room.offset, b.size) if isinstance(b, Scratch) else place(b) for b in fitted.buffers]
        calls += step_calls(fitted, PlacedStep(fitted.kernel, fitted.params, buffers))
        needed = max(needed, room.offset + round_up(fitted.scratch_size))
    return calls, needed


def _room_for(step: Step, old: InArena | None, end: int, limit: int) -> InArena:
    """For its scratch: the old call's, or what lies between `end` and `limit` if that is more or must grow to be."""
    start = old.offset if old and old.offset + round_up(old.size) == end else end
    if old and old.size >= max(step.scratch_size, limit - start):
        return old
    return InArena(start, max(step.scratch_size, limit - start))


def _in_an_order_for(
    steps: Sequence[Step], source: Tensor, output: Tensor, places: Mapping[Tensor, Place]
) -> Sequence[Step] | None:
    """The steps, forwards or backwards as the overlap of these two needs; None if neither will do."""
    read, written = places[source], places[output]
    if isinstance(read, bytes) or isinstance(written, bytes):
        return steps
    lead = read.offset - written.offset
    if lead >= written.size or -lead >= read.size:
        return steps
    for step in steps:
        for offer in (each for each in step.overlaps if (each.source, each.output) == (source, output)):
            if lead == 0 if offer.exact else lead >= offer.lead:
                return steps
            if offer.lag is not None and -lead >= offer.lag:
                return [each.backwards or each if each is step else each for each in steps]
    return None


def _replaced(
    contents: Contents, calls: Mapping[tuple[int, int], _Call], chosen: Mapping[Group, Candidate]
) -> Contents:
    in_ram = {data: place for place, data in copies_in_ram(contents).items()}
    layers, spare = [], contents.arena_size
    end = max([spare, *(_placed(chosen[call.group], call.unpacked, spare)[1] for call in calls.values())])
    for index, layer in enumerate(contents.layers):
        steps = []
        for at, step in enumerate(layer.steps):
            if not (call := calls.get((index, at))):
                steps.append(step)
                continue
            new, _ = _placed(chosen[call.group], call.unpacked, spare, end)
            steps += [reading_copies(each, in_ram) for each in new]
        layers.append(replace(layer, steps=steps))
    unread = set(in_ram.values()) - {place for layer in layers for step in layer.steps for place in step.buffers}
    setup = [step for step in contents.setup if step.buffers[-1] not in unread]
    return replace(contents, layers=layers, setup=setup, arena_size=end)
