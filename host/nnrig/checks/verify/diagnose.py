"""Finds why a comparison failed, by running the model again in other forms."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from nnrig.checks.layers import fused_group, makers, variable_inputs
from nnrig.checks.verify.case import Case, layer_alone
from nnrig.checks.verify.compare import Comparison, LayerReport, compare
from nnrig.checks.verify.watch import Trespass
from nnrig.cpus import HOST
from nnrig.device import Progress
from nnrig.errors import InputError, UnsupportedError
from nnrig.graph import Node
from nnrig.graph.layer_names import LayerName, layer_names
from nnrig.samples.arrays import Samples
from nnrig.targets import Model, Target, open_target
from nnrig.targets.compiled import DeviceTarget
from nnrig.wording import listed

Cause = Literal["kernel", "overrun", "plan", "pass", "unsteady", "context"]


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    layer: LayerName
    """The one at fault, which may come before the first that differs."""
    explanation: str
    case: Case
    """The least that is known to fail in this way."""


def diagnose(
    model: Model, target: Target, samples: Samples, seen: Comparison, progress: Progress, isolate: bool
) -> Diagnosis:
    progress("Diagnosing", 0, 1)
    first = seen.first_difference
    if first and first.difference:
        samples = samples.part(0, first.difference.sample + 1)
    case = Case(model, samples)
    again = compare(model, target, samples, watch=True, isolate=isolate)
    if not again.failed:
        layer = first.layer if first else _writer(model, seen.overruns[0])
        advice = "Suspect memory that is read before it is written, or the board's supply, clock or interrupts."
        found = Diagnosis("unsteady", layer, f"A second run on the same samples was right. {advice}", case)
    else:
        found = _explain(case, target, again)
    progress("Diagnosing", 1, 1)
    return found


def _writer(model: Model, trespass: Trespass) -> LayerName:
    """A step that a compiler pass added has no layer in the source."""
    return layer_names(model.graph).get(trespass.writer, LayerName(-1, trespass.writer, "added by the compiler"))


def _explain(case: Case, target: Target, seen: Comparison) -> Diagnosis:
    wrong = seen.first_difference
    if found := _trespass(case, seen):
        return found
    assert wrong
    if wrong.spoilt_later:
        text = "It is right after its own step, and wrong after a whole run. Suspect the runtime's loop over layers."
        return Diagnosis("context", wrong.layer, text, case)
    graph = case.model.graph
    existing = {each.tensor for each in seen.layers if each.compared}
    group = fused_group(graph, wrong.tensor, existing)
    if wrong.tensor in seen.by_rows and (found := _among_bands(case, target, group)):
        return found
    if len(group) > 1 and (found := _unfused(case, target, wrong, [t.name for node in group for t in node.outputs])):
        return found

    node = makers(graph)[wrong.tensor]
    alone = layer_alone(case, node)
    by_itself = _try(alone, target) if alone else None
    if alone and by_itself and by_itself.failed:
        return _trespass(alone, by_itself, wrong.layer) or _kernel_fault(alone, target, wrong)
    return _in_context(case, target, seen, wrong, "It is right when run alone" if by_itself else "It cannot run alone")


def _trespass(case: Case, seen: Comparison, layer: LayerName | None = None) -> Diagnosis | None:
    """An overrun that comes no later than the first difference, or a write that spoilt what that layer reads."""
    wrong, graph = seen.first_difference, case.model.graph
    spoilt = set()
    if wrong:
        group = fused_group(graph, wrong.tensor, {each.tensor for each in seen.layers if each.compared})
        spoilt = {wrong.tensor, *(tensor.name for node in group for tensor in node.given_inputs)}
    for each in sorted(seen.trespasses, key=lambda each: _writer(case.model, each).index):
        writer, harms = _writer(case.model, each), not spoilt.isdisjoint(each.victims)
        in_time = not wrong or wrong.spoilt_later or writer.index <= wrong.index
        if in_time and (harms or each.kind == "overrun"):
            text = f"{'Its kernel' if each.kind == 'overrun' else 'The memory plan is wrong: the layer'} {each.what}."
            if wrong and harms and writer != wrong.layer:
                text += (
                    f" That spoilt {listed([repr(name) for name in each.victims])}; the damage shows in {wrong.layer}."
                )
            return Diagnosis(each.kind, layer or writer, text, case)
    return None


def _try(case: Case, target: Target, watch: bool = True) -> Comparison | None:
    """None if this form of the model needs more memory than the target has, or cannot be compiled."""
    try:
        return compare(case.model, target, case.samples, watch=watch)
    except (UnsupportedError, InputError):
        return None


def _with_options(case: Case, **changes: Any) -> Case:
    return replace(case, model=replace(case.model, options=replace(case.model.options, **changes)))


def _keeping(case: Case, names: list[str]) -> Case | None:
    options = case.model.options
    if set(names) <= set(options.keep_tensors):
        return None
    return _with_options(case, keep_inputs=True, keep_tensors=tuple(dict.fromkeys([*options.keep_tensors, *names])))


def _unfused(case: Case, target: Target, wrong: LayerReport, tensors: list[str]) -> Diagnosis | None:
    apart = _keeping(case, tensors)
    seen = _try(apart, target) if apart else None
    if not apart or not seen:
        return None
    names = layer_names(case.model.graph)
    members = listed(list(dict.fromkeys(f"'{names[name].name}'" for name in tensors)))
    if any(each.difference for each in seen.layers if each.tensor in tensors):
        inner = _explain(apart, target, seen)
        return replace(inner, explanation=f"One step computes {members}; they were run apart. {inner.explanation}")
    text = (
        f"One step computes {members}, and compiled apart they are right: the fault is in fusing them. "
        "`--keep-tensor` on the inner ones avoids it."
    )
    return Diagnosis("pass", wrong.layer, text, case)


def _among_bands(case: Case, target: Target, stretch: list[Node]) -> Diagnosis | None:
    """Makes the same calls on the same memory, but stops to read each band. So it needs no more RAM than the model."""
    seen = _try(_with_options(case, show_bands=True), target, watch=False)
    if not seen or not (wrong := seen.first_difference):
        return None
    names, graph = layer_names(case.model.graph), case.model.graph
    first, last = (names[node.output.name].index for node in (stretch[0], stretch[-1]))
    known = f"Layers {first} to {last} run by rows, and this is the first with a wrong band: {wrong.describe_errors()}"
    group = fused_group(graph, wrong.tensor, {each.tensor for each in seen.layers if each.compared})
    # Layers that run whole would break the budget.
    roomy = _with_options(case, optimize="ram", ram_budget=None)
    alone = layer_alone(roomy, group[0]) if len(group) == 1 else None
    by_itself = _try(alone, target) if alone else None
    if alone and by_itself and by_itself.failed:
        found = _trespass(alone, by_itself, wrong.layer) or _kernel_fault(alone, target, wrong)
        return replace(found, explanation=f"{known} {found.explanation}")
    # Another layer's overrun may have spoilt the rows that this one keeps, or this step may be several layers.
    for nodes in (stretch, group) if len(group) > 1 else (stretch,):
        apart = _unfused(roomy, target, wrong, [tensor.name for node in nodes for tensor in node.outputs])
        if apart and apart.case is not roomy:
            return apart
    text = "It is right when run alone and whole" if by_itself else "It cannot run alone on this target"
    advice = "Suspect its kernel on so few rows, or the rows that are kept for it. `--optimize speed` runs it whole."
    return Diagnosis("context", wrong.layer, f"{known} {text}. {advice}", case)


def _kernel_fault(alone: Case, target: Target, wrong: LayerReport) -> Diagnosis:
    text = "Run alone on the reference's inputs it is still wrong: the fault is in its kernel or in its packing."
    if isinstance(target, DeviceTarget) and target.device.info.cpu != HOST.name:
        with open_target("native") as native:
            portable = _try(alone, native)
        if portable and portable.failed:
            text += " It is wrong on native too."
        elif portable:
            text += f" It is right on native, so look at the code for {target.device.info.cpu} and how it was built."
    return Diagnosis("kernel", wrong.layer, text, alone)


def _in_context(case: Case, target: Target, seen: Comparison, wrong: LayerReport, alone: str) -> Diagnosis:
    node, known = makers(case.model.graph)[wrong.tensor], {each.tensor for each in seen.layers}
    apart = _keeping(case, [wrong.tensor, *(each.name for each in variable_inputs(node) if each.name in known)])
    kept = _try(apart, target) if apart else None
    if kept and not any(each.difference for each in kept.layers if each.tensor == wrong.tensor):
        if sharing := _shared_memory(seen, wrong):
            text = f"{alone}, and with memory of its own. In the model {sharing}, which its kernel does not survive."
            return Diagnosis("plan", wrong.layer, text, case)
        text = f"{alone}, and when its tensors are kept as the source has them: the fault is in a compiler pass."
        return Diagnosis("pass", wrong.layer, text, case)
    if sharing := _shared_memory(seen, wrong):
        return Diagnosis("plan", wrong.layer, f"{alone}. In the model {sharing}.", case)
    text = f"{alone}, and nothing overwrote its inputs. Suspect the form of its kernel that this model gets."
    return Diagnosis("context", wrong.layer, text, case)


def _shared_memory(seen: Comparison, wrong: LayerReport) -> str | None:
    own = (
        next((b for b in seen.plan.blocks if b.name == wrong.tensor and b.kind != "scratch"), None)
        if seen.plan
        else None
    )
    if not seen.plan or not own or own.first not in seen.plan.steps:
        return None
    alive = seen.plan.alive_at(own.first)
    for written in sorted((block for block in alive if block.first == own.first), key=lambda b: b.kind != "scratch"):
        for other in alive:
            if other is not written and written.overlaps(other):
                role = "scratch" if written.kind == "scratch" else "output"
                return f"its {role} at offset {written.offset:,} overlaps '{other.name}' at {other.offset:,}"
    return None
