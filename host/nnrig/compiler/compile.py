"""The compiler's stages, in order."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nnrig.compiler.arena import lay_out
from nnrig.compiler.budget import Budget, within
from nnrig.compiler.candidates import Candidate
from nnrig.compiler.compiled import Compiled, Location
from nnrig.compiler.fast_part import fast_size_used, with_fast_part
from nnrig.compiler.layers import Placer, place_layers, writable_spans
from nnrig.compiler.options import CompileOptions, Optimize
from nnrig.compiler.parameters import layer_parameters
from nnrig.compiler.passes import run_passes
from nnrig.compiler.peak import Peak
from nnrig.compiler.resident import with_weights_in_ram
from nnrig.compiler.rows.calls import RowCandidate
from nnrig.compiler.rows.search import Search
from nnrig.compiler.select import Choice, group_layers, select
from nnrig.compiler.sharing import passed_alike
from nnrig.compiler.sliding import slid
from nnrig.compiler.state import states_as_ends, store_step, tie_states, update_states
from nnrig.compiler.thrift import with_less_code
from nnrig.compiler.window import framed
from nnrig.cpus import DEFAULT_CPU, HOST, cpu_named
from nnrig.errors import InputError
from nnrig.graph import Graph, Node, Tensor
from nnrig.kernels.custom import USER_KERNEL
from nnrig.kernels.movement.copying import copy_step
from nnrig.kernels.step import Alias, Step
from nnrig.nnm import reader, writer
from nnrig.nnm.extras import Extras, Parameters, with_extras
from nnrig.nnm.format import fast_size_within, layout, round_up
from nnrig.nnm.names import names_in, with_short_names, with_whole_names
from nnrig.wording import layer_label

_MANY_NAME_BYTES = 4 << 10
"""Unless the goal is flash, layers keep their whole names where short ones would save less."""


@dataclass(frozen=True)
class _Planned:
    contents: writer.Contents
    parameters: Sequence[Parameters]
    locations: Mapping[int, Location]


def compile_graph(graph: Graph, cpu: str = HOST.name, options: CompileOptions | None = None) -> Compiled:
    return compile_profiles([graph], cpu, options or CompileOptions())


def compile_profiles(graphs: Sequence[Graph], cpu: str, options: CompileOptions) -> Compiled:
    compilation = Compilation(graphs, cpu, options)
    return compilation.write(compilation.choose(), options.show_bands)


class Compilation:
    """Of one file, for a model's graph at each of its shape profiles, or for its only graph. The passes run once."""

    def __init__(self, graphs: Sequence[Graph], cpu: str, options: CompileOptions) -> None:
        self._sources = [framed(tie_states(graph, options.tie_states), options.slide) for graph in graphs]
        options = replace(options, keep_tensors=_full_names(self._sources, options.keep_tensors))
        self._cpu, self._options = cpu_named(options.cpu or cpu), options
        ends, kept = list(map(states_as_ends, self._sources)), frozenset(options.keep_tensors)
        if self._sources[0].slide:
            passed = [slid(self._sources[0], kept)]
            self._sources = [replace(self._sources[0], states=passed[0].states)]
        else:
            passed = passed_alike(ends, kept) if len(ends) > 1 else [run_passes(ends[0], kept)]
        self._graphs = [replace(source, nodes=each.nodes) for source, each in zip(self._sources, passed, strict=True)]

    def choose(self) -> Choice:
        optimize, budget = self._options.optimize, Budget(self._options.ram_budget, self._options.flash_budget)
        has_budget = budget != Budget(None, None)
        # On a PC, whatever asks for less memory is a rehearsal for a microcontroller.
        cpu = DEFAULT_CPU if self._cpu is HOST and (has_budget or optimize != "speed") else self._cpu
        # A budget says how much flash there is, a given firmware has its code already, and profiles must pack alike.
        is_open = budget.flash is None and self._options.kernels is None and len(self._graphs) == 1
        may_save_code, cpu = is_open and cpu is not HOST, replace(cpu, kernels=self._options.kernels)

        def peak_for(goal: Optimize) -> Peak:
            profiles = [group_layers(each, _read_after_run(each, self._options), cpu, goal) for each in self._graphs]
            selection = select([group for groups in profiles for group in groups], goal)
            if goal == "speed" and may_save_code:
                selection = with_less_code(selection, cpu)

            def searches() -> list[Search]:
                same_weights = goal == "flash" or len(profiles) > 1
                lasting = (self._lasting(graph) for graph in self._graphs)
                return [Search(*each, selection, cpu, same_weights) for each in zip(profiles, lasting, strict=True)]

            return Peak(Choice(goal, profiles, selection), searches, self._arena_size)

        if not has_budget:
            return peak_for(optimize).for_goal(optimize)
        return within(budget, optimize, peak_for, self._as_budgeted)

    def _as_budgeted(self, choice: Choice) -> reader.ModelFile:
        """The file, with the arena that it would have without a fast part. That only takes from the rest of it."""
        file = self.write(choice).file
        return replace(file, arena_size=round_up(self._arena_size(choice), 8)) if self._options.fast_ram else file

    def _lasting(self, graph: Graph) -> set[Tensor]:
        return _read_after_run(graph, self._options) | {state.before for state in graph.states}

    def _arena_size(self, choice: Choice) -> int:
        return max(each.contents.arena_size for each in self._planned(choice))

    def _planned(self, choice: Choice, show_bands: bool = False, fast_size: int = 0) -> list[_Planned]:
        options = replace(self._options, show_bands=show_bands, fast_ram=fast_size)
        return [
            _plan(source, {group.layer: choice.selection[group] for group in groups}, options, choice)
            for source, groups in zip(self._sources, choice.profiles, strict=True)
        ]

    def write(self, choice: Choice, show_bands: bool = False) -> Compiled:
        planned = self._planned(choice, show_bands, offered := fast_size_within(self._options.fast_ram))
        if offered and (used := max(fast_size_used(each.contents) for each in planned)) < offered:
            planned = self._planned(choice, show_bands, used)
        contents, least = [each.contents for each in planned], 0 if choice.optimize == "flash" else _MANY_NAME_BYTES
        stored = with_short_names(contents, self._options.keep_tensors, least)
        blob = writer.write(self._sources[0].name, self._cpu.name, stored)
        parameters = tuple(of_layer for each in planned for of_layer in each.parameters)
        blob = with_extras(blob, Extras(self._sources[0].labels, parameters=parameters if any(parameters) else ()))
        per_frame = self._graphs[0] if self._options.slide is not None else None
        file = with_whole_names(reader.parse(blob), names_in(contents))
        return Compiled(file, [each.locations for each in planned], self._sources, per_frame)


def _read_after_run(graph: Graph, options: CompileOptions) -> set[Tensor]:
    return {*states_as_ends(graph).outputs, *_kept(graph, options)}


def _kept(graph: Graph, options: CompileOptions) -> list[Tensor]:
    named = [tensor for tensor in graph.flowing if tensor.name in options.keep_tensors and not tensor.view]
    # The runtime could not always tell new values from a run's leftovers in so few bytes.
    small = layout().constant("NNM_KEPT_INPUT_SIZE")
    return [*named, *(tensor for tensor in graph.inputs if options.keep_inputs or tensor.size <= small)]


def _plan(source: Graph, chosen: Mapping[Node, Candidate], options: CompileOptions, choice: Choice) -> _Planned:
    """`chosen` has the layers that the passes and the grouping made of `source`."""
    graph = replace(source, nodes=tuple(chosen))
    steps, owners = _steps(graph, chosen, options)
    # Tensors that the file's setup steps fill, at load and at each reset. They last from run to run.
    preset = {state.before: state.initial.tobytes() for state in graph.states}
    allowance = _scratch_allowance(source) if options.optimize == "speed" else None
    arena = lay_out(graph, _in_order(steps), owners, _kept(graph, options), allowance, preset, choice.arena_size)
    if options.fast_ram:
        arena = with_fast_part(arena, _in_order(steps), options.fast_ram)

    placer = Placer(owners, arena)
    layers, bands = place_layers(source, graph, steps, placer, options.show_bands)
    setup = [placer.step(store_step(data, tensor)) for tensor, data in preset.items()]
    index = {layer.tensor: at for at, layer in enumerate(layers)}
    inputs, outputs = ([index[tensor] for tensor in ends] for ends in (graph.inputs, graph.outputs))
    by_user = [step for step in _in_order(steps) if step.kernel == USER_KERNEL]
    pinned = {index[b] for step in by_user for b in step.buffers if isinstance(b, Tensor)} - {*inputs, *outputs}
    contents = writer.Contents(layers, setup, arena.size, inputs, outputs, sorted(pinned), options.fast_ram)
    if choice.arena_size and choice.copy_weights and (options.kernels is None or "repeat" in options.kernels):
        contents = with_weights_in_ram(contents, choice.arena_size + options.fast_ram)
    # A lowering may pass values between its steps in tensors of its own, which are no layers.
    writable = writable_spans(graph, steps, placer)
    by_rows = {node.output for node, pick in chosen.items() if isinstance(pick, RowCandidate)}
    locations = {
        index[t]: Location(t, at, writable.get(t), t in by_rows) for t, at in arena.tensors.items() if t in index
    }
    parameters = layer_parameters(graph, layers, everything=choice.optimize != "flash")
    return _Planned(contents, parameters, locations | bands)


def _steps(
    graph: Graph, chosen: Mapping[Node, Candidate], options: CompileOptions
) -> tuple[dict[Node, list[Step]], dict[Tensor, Tensor]]:
    """Each node's steps, and for each alias the tensor whose bytes it is."""
    steps: dict[Node, list[Step]] = {}
    owners: dict[Tensor, Tensor] = {}
    states = {state.before for state in graph.states}
    read_after_run = _read_after_run(graph, options)
    for node, candidate in chosen.items():
        if not isinstance(lowered := candidate.lowered, Alias):
            steps[node] = [*lowered]
        elif (owner := owners.get(lowered.source, lowered.source)) in states and node.output in read_after_run:
            steps[node] = [copy_step(lowered.source, node.output)]
        else:
            steps[node], owners[node.output] = [], owner
    owners, copies = update_states(graph, _in_order(steps), owners)
    if copies:
        steps[graph.nodes[-1]] += copies
    return steps, owners


def _in_order(steps: Mapping[Node, list[Step]]) -> list[Step]:
    return [step for of_node in steps.values() for step in of_node]


def _full_names(graphs: Sequence[Graph], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """A tensor may be named as tables shorten it. That stands for all that they show alike."""
    names = dict.fromkeys(tensor.name for graph in graphs for tensor in graph.flowing)
    found: list[str] = []
    for name in wanted:
        if not (matches := [name] if name in names else [each for each in names if layer_label(each) == name]):
            nearest = difflib.get_close_matches(name, list(map(layer_label, names)), n=1, cutoff=0)[0]
            raise InputError(
                f"{graphs[0].name} computes no tensor named '{name}'; the nearest is '{nearest}'. "
                "`nnrig inspect` lists them."
            )
        found += matches
    return tuple(found)


def _scratch_allowance(graph: Graph) -> int:
    """What an interpreter holds in RAM and a compiled model does not: a multiplier and a shift per weight scale."""
    weights = {tensor for node in graph.nodes for tensor in node.given_inputs[1:2] if tensor.data is not None}
    return sum(8 * len(tensor.quantization.scales) for tensor in weights if tensor.quantization)
