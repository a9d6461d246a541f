"""Compiles a later model for firmware that is already shipped, and says what an export should reserve for one."""

import difflib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, get_args

from nnrig.compiler.candidates import group_of
from nnrig.compiler.compile import Compilation
from nnrig.compiler.compiled import Compiled
from nnrig.compiler.export_notes import Room, Shipped, ends_of
from nnrig.compiler.footprint import ram_size
from nnrig.compiler.options import CompileOptions, Optimize
from nnrig.cpus import cpu_named
from nnrig.errors import InputError, UnsupportedError
from nnrig.graph import Graph
from nnrig.inputs.amounts import byte_count
from nnrig.kernels import registry
from nnrig.nnm.format import kernel_numbers, layout, round_up
from nnrig.nnm.reader import ModelFile, kernel_name
from nnrig.wording import count_of

ALL, ALTERNATIVES = "all", "alternatives"
Compile = Callable[[CompileOptions], Compiled]


class Attempt(NamedTuple):
    options: CompileOptions
    """With these, any target compiles the same file."""
    compiled: Compiled


def compile_for(firmware: Shipped, compile: Compile, options: CompileOptions) -> Attempt:
    """The first file that the firmware can run. Raises UnsupportedError, with what is lacking, if there is none."""
    options = replace(options, cpu=firmware.cpu, fast_ram=options.fast_ram or firmware.fast_size)
    inner_tensors, tried = len(options.keep_tensors), []
    for attempt in _attempts(firmware, lambda each: Attempt(each, compile(each)), options):
        if not _lacks(firmware, attempt.compiled, inner_tensors):
            _warn_of_other_ends(firmware, attempt.compiled.file)
            return attempt
        tried.append(attempt.compiled)
    nearest = min(tried, key=lambda each: (len(_missing(firmware, each.file)), _excess(firmware, each.file)))
    raise _refusal(firmware, nearest, inner_tensors)


def _attempts(
    firmware: Shipped, attempt: Callable[[CompileOptions], Attempt], options: CompileOptions
) -> Iterator[Attempt]:
    limited = replace(options, kernels=firmware.kernels)
    yield (first := attempt(limited))
    if _excess(firmware, file := first.compiled.file):
        with suppress(UnsupportedError):
            room = ram_size(file) - file.arena_size + firmware.room.arena
            yield attempt(replace(limited, ram_budget=min(room, options.ram_budget or room)))
    # The choice is greedy, so another goal may fit. The export's own model came from one of these.
    for each in (limited, options):
        for goal in get_args(Optimize):
            if (other := replace(each, optimize=goal)) != limited:
                with suppress(UnsupportedError):
                    yield attempt(other)


def checked_for(firmware: Shipped, compiled: Compiled) -> Compiled:
    """Raises UnsupportedError unless the firmware can run it, and warns if its inputs or outputs differ."""
    if _lacks(firmware, compiled, 0):
        raise _refusal(firmware, compiled, 0)
    _warn_of_other_ends(firmware, compiled.file)
    return compiled


def _refusal(firmware: Shipped, compiled: Compiled, inner_tensors: int) -> UnsupportedError:
    lacks = "; and ".join(_lacks(firmware, compiled, inner_tensors))
    return UnsupportedError(
        f"{compiled.file.name} cannot run on {firmware.path}. It needs {lacks}. Change the model, or ship new firmware "
        "from an export with --reserve-for this model."
    )


def _warn_of_other_ends(firmware: Shipped, file: ModelFile) -> None:
    ours, theirs = ends_of(file), firmware.ends
    changes = [
        f"{end} has {new}, not {old}"
        for end in ours.keys() & theirs
        for new, old in zip(ours[end], theirs[end], strict=True)
        if new != old
    ]
    changes += [f"{end} is {'new' if end in ours else 'gone'}" for end in ours.keys() ^ theirs]
    if changes:
        warnings.warn(
            f"{file.name} differs from the model that {firmware.path} was built with: "
            f"{'; '.join(sorted(changes))}. Check that the firmware takes these from the loaded model's tensors.",
            stacklevel=1,
        )


def _missing(firmware: Shipped, file: ModelFile) -> list[int]:
    return sorted(number for number in file.kernels if kernel_name(number) not in firmware.kernels)


def _arena(firmware: Shipped, file: ModelFile) -> int:
    return file.arena_size - (file.fast_size if file.fast_size <= firmware.fast_size else 0)


def _excess(firmware: Shipped, file: ModelFile) -> int:
    return max(_arena(firmware, file) - firmware.room.arena, 0)


def _lacks(firmware: Shipped, compiled: Compiled, inner_tensors: int) -> list[str]:
    file, room = compiled.file, firmware.room
    lacks = [f"the kernel {kernel_name(number)}, for {_user(compiled, number)}" for number in _missing(firmware, file)]
    if _excess(firmware, file):
        lacks.append(f"an arena of {_arena(firmware, file):,} bytes, where the firmware has {room.arena:,}")
    if (handles := file.handle_count + inner_tensors) > room.handles:
        lacks.append(f"{count_of(handles, 'tensor handle')}, where the firmware has {room.handles}")
    return lacks


def _user(compiled: Compiled, kernel: int) -> str:
    for file in map(compiled.file.at, range(len(compiled.file.tables))):
        for index, layer in enumerate(file.layers):
            if kernel in layer.kernels:
                return compiled.in_source_terms(str(file.layer_name(index)))
    return "what it sets up when it loads"


def reserved_room(arena: str | None) -> Room:
    if (size := byte_count(arena or 0)) > (most := layout().constant("NNM_MAX_SIZE")):
        raise InputError(f"An arena has at most {most:,} bytes, and {size:,} are to be reserved. Reserve fewer.")
    return Room(round_up(size, 8))


def reserved_kernels(words: Iterable[str], graphs: Sequence[Graph], cpu: str, options: CompileOptions) -> set[str]:
    """Each word is a kernel's name, `all`, or `alternatives`: those that could run the layers of `graphs`."""
    features = (None, *cpu_named(cpu).features)
    usable = {each.name for each in registry.KERNELS if each.needs in features}
    known = kernel_numbers().keys() - ({each.name for each in registry.KERNELS} - usable)
    names = set[str]()
    for word in words:
        if word == ALL:
            names |= known
        elif word == ALTERNATIVES:
            names |= _alternatives(graphs, cpu, options) & known
        elif word in kernel_numbers():
            names.add(word)
        else:
            [nearest] = difflib.get_close_matches(word, [*known, ALL, ALTERNATIVES], n=1, cutoff=0)
            raise InputError(
                f"There is no kernel '{word}'; the nearest is '{nearest}'. Use {ALL}, {ALTERNATIVES}, or the names "
                "that `nnrig inspect --why` shows."
            )
    return names


def _alternatives(graphs: Sequence[Graph], cpu: str, options: CompileOptions) -> set[str]:
    """Also those that refuse a layer, and those for each layer of a group: other weights may change the choice."""
    if not graphs:
        raise InputError(
            f"A compiled model does not say what else could run it. Give its source, or reserve {ALL} kernels."
        )
    chosen = Compilation(graphs, cpu, options).choose().selection
    groups = [*chosen, *(group_of([node], cpu_named(cpu)) for group in chosen for node in group.nodes)]
    names = {kernel.name for group in groups for kernel, _ in group.refusals}
    names.add("copy")  # for layers that run by rows
    return names.union(*(candidate.called for group in groups for candidate in group.candidates))
