"""Turns what a simulation has gathered into its report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nnrig.checks.simulate.budget import Budget
from nnrig.checks.simulate.findings import Inference, Problem
from nnrig.checks.simulate.health import fault_problem, hang_problem, reset_problem, whereabouts
from nnrig.checks.simulate.inputs.check import MOST_MISMATCHES
from nnrig.checks.simulate.intruders import blamed
from nnrig.checks.simulate.model_watch import ModelWatch
from nnrig.checks.simulate.recordings import Tape
from nnrig.checks.simulate.report import FeedUse, Gap, ModelUse, SimulationReport
from nnrig.checks.simulate.session import MOST_PIN_CHANGES, Session
from nnrig.checks.simulate.stacks import StackUse, stack_use
from nnrig.sim import events
from nnrig.sim.script import DWT, DWT_LINE
from nnrig.wording import count_of, listed

_OUTLINE = 500
_NOTED_CLIPPING = 0.01
_SLOWER_BUILD = 0.1


def report_of(session: Session, budget: Budget, is_final: bool) -> SimulationReport:
    """Unless it is final, what has not happened yet is no problem."""
    state, program = state_of(session), session.program
    fed = {each.part: each for event in session.latest if isinstance(event, events.Feeds) for each in event.states}
    stacks = _stacks(session)
    troubles = [
        *(each.problem for each in stacks),
        session.fault and fault_problem(program, session.fault),
        *(Problem("dma", f"At {x.seconds:.3f} s, {x.part} failed: {x.text}.") for x in session.complaints.values()),
        reset_problem(program, session.resets, budget.resets),
        hang_problem(program, state) if is_final and not session.fault else None,
    ]
    problems = [*(Problem("other model", text) for text in session.missing.values()), *filter(None, troubles)]
    inferences = list(session.inferences)
    for watch in session.watches.values():
        problems += _wrong_runs(session, watch, inferences)
    if is_final and not session.fault and (omissions := list(_omissions(session, fed))):
        if omissions[0].cause != "input" and not any(each.cause == "hang" for each in problems):
            omissions[0] = replace(omissions[0], text=f"{omissions[0].text} {whereabouts(program, state)}")
        problems += omissions
    report = SimulationReport(
        program.path.name,
        session.platform.name,
        session.seconds,
        problems,
        list(_notes(session, bool(problems))),
        sorted(inferences, key=lambda each: each.seconds),
        [_model_use(session, watch) for watch in session.watches.values()],
        [_feed_use(tape, fed[name], session.losses[name], session.seconds) for name, tape in session.tapes.items()],
        min(state.busy_seconds / (session.seconds or 1), 1),
        stacks,
        session.console,
        list(session.lines),
        list(session.pins),
    )
    return replace(report, problems=[*problems, *budget.objections(report)]) if is_final else report


def state_of(session: Session) -> events.State:
    session.machine.report()
    state = session.latest[0]
    assert isinstance(state, events.State)
    return state


def _stacks(session: Session) -> list[StackUse]:
    uses = []
    for stack in (each for each in session.latest if isinstance(each, events.Stack)):
        for ram in (each for each in session.machine.memories if 0 < stack.top - each.start <= each.size):
            uses.append(stack_use(session.program, stack, ram.start, session.machine.read))
    uses.sort(key=lambda each: -each.used)
    # The main stack is seen anew each time that an RTOS sets it.
    spare = [each for each in uses if each.name == "main" and not each.problem][1:]
    return [each for each in uses if not any(each is other for other in spare)]


def _wrong_runs(session: Session, watch: ModelWatch, inferences: list[Inference]) -> Iterator[Problem]:
    """The first of each kind. Its inference in `inferences` gets the whole explanation."""
    failure = watch.failure
    if failure and not watch.blame:
        run = failure.run
        intrusions = session.machine.intrusions(run.table, run.arena, run.file, run.began, failure.previous_began)
        watch.blame = blamed(session.program, failure.table, run, failure.wrong, intrusions)
    inputs = next((check.problem for check in watch.input_checks if check.problem), None)
    kinds: dict[str, list[Inference]] = {}
    for at, each in enumerate(inferences):
        if each.model == watch.name and each.problem:
            kind = {"layer": "layer", "state": "layer", "order": "order"}.get(each.problem.cause, "input")
            if kind == "layer" and failure and each.seconds == failure.run.began:
                inferences[at] = replace(each, problem=watch.blame)
            elif each.problem.cause == "input":
                inferences[at] = replace(each, problem=inputs)
            kinds.setdefault(kind, []).append(inferences[at])
    for first, *others in kinds.values():
        assert first.problem
        more = f" {count_of(len(others), 'later run')} failed too." * bool(others)
        yield Problem(
            first.problem.cause, f"In the run of {watch.name} at {first.seconds:.3f} s, {first.problem.text}{more}"
        )


def _omissions(session: Session, fed: dict[str, events.FeedState]) -> Iterator[Problem]:
    for name, watch in session.watches.items():
        real = [each for each in watch.inferences if not each.is_self_test]
        parts = [part for check in watch.input_checks for part in check.followers if fed[part].samples]
        if name in session.missing:
            continue
        if not watch.inferences:
            yield Problem("never ran", f"{name} never ran in {session.seconds:g} s.")
        elif not real and any(check.followers for check in watch.input_checks):
            yield Problem("never ran", f"{name} never ran on the feed, only in its self-test.")
        elif reasons := _refusals(watch):
            yield Problem("input", f"No feed suits {name}, so its inputs were not compared. {reasons}")
        elif parts and all(each.passed and not each.is_compared for each in real):
            text = f"{name} ran only before {listed(parts)} had given a whole window, so no input could be compared."
            yield Problem("never ran", f"{text} Simulate for longer.")
    for part in (name for name in session.tapes if not fed[name].samples):
        yield Problem("never sampled", f"The firmware never started {part}, so it took nothing of its feed.")


def _refusals(watch: ModelWatch) -> str:
    if any(check.followers for check in watch.input_checks):
        return ""
    refusals = {part: why for check in watch.input_checks for part, why in check.refusals.items()}
    return " ".join(f"Of {part}: {why.rstrip('.')}." for part, why in refusals.items())


def _notes(session: Session, has_failed: bool) -> Iterator[str]:
    for name, watch in session.watches.items():
        yield from _input_notes(name, watch)
        if any(table.unseen for table in session.tables_of(watch)):
            yield f"{name} ends with a custom operator, whose results are not checked."
        if (extra := _extra_instructions(watch)) > _SLOWER_BUILD:
            yield (
                f"{name} takes {extra:.0%} more instructions in this build than the estimate counts, so the chip will "
                "be slower than shown. Compile the export with -O2."
            )
    if session.unchecked and not session.missing:
        yield f"Not checked: the firmware also holds {listed(session.unchecked)}. Name its file with --model."
    if len(session.pins) == MOST_PIN_CHANGES:
        yield f"Only the first {MOST_PIN_CHANGES:,} changes of pins are shown, up to {session.pins[-1].seconds:.3f} s."
    if not (session.platform.sets_tick or session.machine.tick_hertz) and session.machine.is_tick_on():
        yield (
            f"SysTick counts at Renode's 419 MHz, since {session.platform.name} gives it no rate. In a .repl file of "
            "your own, set the chip's: under `nvic:`, write `systickFrequency: 64000000`, say."
        )
    strays = {address: (pc, writes) for pc, writes, address in session.machine.stray_accesses()}
    if counting := [pc for address, (pc, _) in strays.items() if address - DWT in range(0x1000)]:
        yield (
            f"{session.program.place(counting[-1])} uses the cycle counter, which {session.platform.name} lacks, so it "
            f"reads as 0. In a .repl file of your own, add `{DWT_LINE}`, with the core's clock as its `frequency`."
        )
    strays = {address: access for address, access in strays.items() if address - DWT not in range(0x1000)}
    if strays and has_failed:
        address, (pc, writes) = list(strays.items())[-1]
        yield (
            f"The firmware used {count_of(len(strays), 'register')} that the platform lacks. The last new one is at "
            f"0x{address:08x}, which {session.program.place(pc)} {'wrote' if writes else 'read'}."
        )


def _extra_instructions(watch: ModelWatch) -> float:
    if not (watch.last and (estimate := watch.last[1].estimate)):
        return 0
    return watch.last[0].instructions / max(estimate.total.instructions, 1) - 1


def _input_notes(name: str, watch: ModelWatch) -> Iterator[str]:
    checks, count = watch.input_checks, sum(not each.is_self_test for each in watch.inferences)
    if checks and count and not any(check.followers or check.refusals for check in checks):
        yield f"The inputs of {name} were not compared, since no feed is of its kind."
    if any(check.mismatches == MOST_MISMATCHES for check in checks):
        yield f"After {MOST_MISMATCHES} wrong inputs, those of {name} were no longer compared."
    for use, tensor in zip(watch.uses, watch.model.inputs, strict=True):
        if use.clipped >= _NOTED_CLIPPING:
            yield f"The input '{tensor.name}' of {name} clips: up to {use.clipped:.0%} of its values are at a limit."
        if count and tensor.volume > 1 and not use.has_varied and tensor.quantization:
            yield (
                f"The input '{tensor.name}' of {name} never changes: all its values are alike. Unless the feed is "
                f"flat, check its unit, since the input has steps of {tensor.scale:.3g}."
            )
        elif count > 1 and not use.has_changed:
            yield f"The input '{tensor.name}' of {name} never changes, in {count:,} runs."


def _model_use(session: Session, watch: ModelWatch) -> ModelUse:
    latencies, estimate = [each.latency for each in watch.inferences], watch.last and watch.last[1].estimate
    return ModelUse(
        watch.name,
        len(latencies),
        max(latencies, default=None),
        float(np.mean(latencies)) if latencies else None,
        estimate.milliseconds(estimate.total.cycles) / 1000 if estimate else None,
        session.own_seconds[watch.name] / (session.seconds or 1),
        max(use.clipped for use in watch.uses),
    )


def _feed_use(tape: Tape, state: events.FeedState, losses: Sequence[events.Lost], seconds: float) -> FeedUse:
    outline = []
    rows = np.unique(np.linspace(0, state.position, _OUTLINE + 1).astype(int)).tolist()
    for start, stop in pairwise(rows):
        for recording, first, end in list(tape.pieces(start, stop))[:1]:
            if not recording.pictures and (values := recording.read(min(first, recording.rows), end)).size:
                time = state.began + (seconds - state.began) * start / state.position
                outline.append((time, float(values.min()), float(values.max())))
    files = tuple(dict.fromkeys(recording.given.name for _, recording in tape.recordings))
    gaps = tuple(Gap(each.since, each.seconds, each.samples) for each in losses)
    return FeedUse(tape.part, files, state.rate, state.samples, sum(x.samples for x in gaps), gaps, tuple(outline))
