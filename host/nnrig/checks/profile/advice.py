"""The few changes that would help a model most. Each gain comes from compiling the model, or a layer, that way."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from nnrig.checks.slow_layers import slow_layers_of
from nnrig.compiler import Compilation, Compiled, CompileOptions
from nnrig.compiler.candidates import Candidate, Group, group_of
from nnrig.compiler.select import Choice
from nnrig.cpus import Cpu, cpu_named
from nnrig.graph import Graph, Node, Quantization, Tensor
from nnrig.targets import Model
from nnrig.wording import layer_label, listed

_MOST_CHANGES = 3
_LEAST_GAIN = 0.03
"""Of the time, the RAM or the flash."""
_MOST_LAYERS = 1000
"""A larger model is not compiled several times over."""
_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_ALSO_IN_INT8 = ("ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D", "BATCH_MATMUL", "SOFTMAX", "LOGISTIC", "TANH")
"""The others that the quantiser makes integer in both formats."""
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")

TimeRatio = Callable[[Compiled], float | None]
"""Another compilation's time over the model's, where that is known better than the kernels' records give it."""


@dataclass(frozen=True)
class Change:
    """What it saves; a negative figure is what it costs."""

    action: str
    time: float
    """A share of the model's cycles, by the estimate or else by the kernels' records."""
    ram: int = 0
    flash: int = 0
    at_most: bool = False
    """`time` is a bound."""

    def __str__(self) -> str:
        time = f"{'up to' if self.at_most else 'about'} {abs(self.time):.0%}"
        parts = [
            (self.time if abs(self.time) >= 0.005 else 0, f"{time} {'of the' if self.time > 0 else 'more'} time"),
            (self.ram, f"{abs(self.ram):,} bytes of RAM"),
            (self.flash, f"{abs(self.flash):,} bytes of flash"),
        ]
        saves, costs = (listed([text for gain, text in parts if sign * gain > 0]) for sign in (1, -1))
        return f"{self.action} That saves {saves}{f', and costs {costs}' if costs else ''}."


@dataclass(frozen=True)
class _Trial:
    choice: Choice
    groups: Sequence[Group]
    cycles: float
    """By the kernels' records."""
    compiled: Compiled

    @property
    def ram(self) -> int:
        return self.compiled.file.memory_size

    @property
    def flash(self) -> int:
        return len(self.compiled.file.blob)


def best_changes(model: Model, cpu: str, time_ratio: TimeRatio | None) -> tuple[Change, ...]:
    """The largest gain first. A compiled file gets none, since it cannot be compiled another way."""
    if not isinstance(model.source, Graph) or len(model.source.nodes) > _MOST_LAYERS:
        return ()

    def trial(graphs: Sequence[Graph], options: CompileOptions) -> _Trial:
        compilation = Compilation(graphs, cpu, options)
        choice = compilation.choose()
        groups = choice.profiles[model.profile]
        cycles = sum(choice.selection[group].cycles for group in groups)
        return _Trial(choice, groups, cycles or 1, compilation.write(choice).at(model.profile))

    def gain(change: Change) -> float:
        return max(change.time, change.ram / now.ram, change.flash / now.flash)

    def change_to(other: _Trial, action: str) -> Change:
        change = Change(action, 1 - other.cycles / now.cycles, now.ram - other.ram, now.flash - other.flash)
        if time_ratio and gain(change) >= _LEAST_GAIN and (ratio := time_ratio(other.compiled)):
            return replace(change, time=1 - ratio)
        return change

    graphs, options = model.graphs or (model.source,), model.options
    now, changes = trial(graphs, options), list[Change]()
    if options.ram_budget is None and options.flash_budget is None:
        for goal in ("ram", "flash") if options.optimize == "speed" else ("speed",):
            other = trial(graphs, replace(options, optimize=goal))
            changes.append(change_to(other, f"Compile it with --optimize {goal}."))
    bare = [_with_integer_ends(graph) for graph in graphs]
    if bare[0] is not graphs[0] and not (options.tie_states or options.keep_tensors or model.device_app):
        action = "Give it integer inputs and outputs, as `nnrig quantize --io integer` does."
        changes.append(change_to(trial(bare, options), action))
    own = {node.output.name for node in model.source.nodes if not node.name.startswith("app/")}
    changes += _float_layers(now, own, cpu_named(cpu))
    if options.optimize == "speed":
        for slow in slow_layers_of(now.choice, model.profile, cpu):
            changes.append(Change(f"No fast kernel takes '{layer_label(slow.name)}'. {slow.advice}", slow.share))
    return tuple(sorted((x for x in changes if gain(x) >= _LEAST_GAIN), key=gain, reverse=True)[:_MOST_CHANGES])


def _with_integer_ends(graph: Graph) -> Graph:
    """Without the layers that only convert an input from floats, or an output to them. Itself, if it has none."""
    inner: dict[Tensor, Tensor] = {}
    for node in (node for node in graph.nodes if node.operator in _CONVERSIONS):
        is_first = node.operator == "QUANTIZE"
        end, other = (node.input(), node.output) if is_first else (node.output, node.input())
        if end.dtype == np.float32 and end in (graph.inputs if is_first else graph.outputs):
            is_shared = any(end in each.given_inputs for each in graph.nodes if each is not node)
            if not is_shared and other not in (*graph.outputs, *inner.values()):
                inner[end] = other
    if not inner:
        return graph
    nodes = tuple(node for node in graph.nodes if not inner.keys() & {*node.given_inputs, *node.outputs})
    inputs, outputs = (tuple(inner.get(end, end) for end in ends) for ends in (graph.inputs, graph.outputs))
    return replace(graph, inputs=inputs, outputs=outputs, nodes=nodes)


def _float_layers(now: _Trial, own: Set[str], cpu: Cpu) -> Iterator[Change]:
    """For a float model, all its layers with weights together. For a quantised one, each layer that stayed float.

    `own` leaves out an app's steps, which no quantiser sees.
    """
    chosen, layers = now.choice.selection, [group.layer for group in now.groups]
    floats = [x for x in now.groups if x.layer.output.dtype == np.float32 and x.name in own]
    twins = {group: twin for group in floats if (twin := _in_int8(group.nodes[0], cpu))}

    def saved(groups: Sequence[Group]) -> tuple[float, int]:
        cycles = sum(chosen[group].cycles - twins[group].cycles for group in groups)
        return cycles / now.cycles, sum(chosen[group].flash - twins[group].flash for group in groups)

    if not any(layer.output.quantization for layer in layers):
        time, flash = saved(list(twins))
        yield Change("Quantise it with `nnrig quantize`.", time, flash=flash)
        return
    converting = [group for group in now.groups if group.layer.operator in _CONVERSIONS]
    for group in floats:
        ends = {*group.layer.given_inputs, *group.layer.outputs}
        around = (x for x in converting if ends & {x.layer.input(), x.layer.output})
        conversions = sum(chosen[each].cycles for each in around) / now.cycles
        action = f"Quantise '{layer_label(group.name)}' ({group.layer.operator}), which runs in float."
        if group in twins:
            time, flash = saved([group])
            yield Change(action, time + conversions, flash=flash)
        elif group.layer.operator in _ALSO_IN_INT8:
            yield Change(action, chosen[group].cycles / now.cycles + conversions, at_most=True)


def _in_int8(node: Node, cpu: Cpu) -> Candidate | None:
    """The fastest way to run a layer like this one, with made-up scales."""
    if node.operator not in _WITH_WEIGHTS or (weights := node.input(1)).data is None or weights.dtype != np.float32:
        return None

    def twin(tensor: Tensor, dtype: type[np.integer], scale: float, fill: int) -> Tensor:
        quantization = Quantization(np.array([scale], np.float32), np.zeros(1, np.int64))
        data = None if tensor.data is None else np.full(tensor.shape, fill, dtype)
        return Tensor(tensor.name, tensor.shape, np.dtype(dtype), quantization, data)

    twins = {node.input(): twin(node.input(), np.int8, 0.1, 1), node.output: twin(node.output, np.int8, 0.1, 1)}
    twins[weights] = twin(weights, np.int8, 0.001, 40)
    if bias := node.optional_input(2):
        if bias.data is None:
            return None
        twins[bias] = twin(bias, np.int32, 0.0001, 0)
    return min(group_of([node.with_tensors(twins)], cpu).candidates, key=lambda each: each.cycles, default=None)
